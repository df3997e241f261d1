//go:build !linux

package tools

import "syscall"

// Only Linux can tie a child to its parent. Elsewhere a parent that is killed leaves its children.
func dieWithParent(*syscall.SysProcAttr) {}

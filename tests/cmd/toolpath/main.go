// Command toolpath installs the named programs if they are missing, and prints a PATH that has them.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/ebb-project/ebb/tests/sandbox/tools"
)

func main() {
	dirs := os.Getenv("PATH")
	for _, name := range os.Args[1:] {
		if _, err := exec.LookPath(name); err == nil {
			continue
		}
		path, err := tools.Find(name)
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		dirs = filepath.Dir(path) + string(os.PathListSeparator) + dirs
	}
	fmt.Println(dirs)
}

// Command ebb shrinks and regrows Kubernetes node pools without taking a workload down.
package main

import (
	"os"

	"github.com/ebb-project/ebb/starter"
)

func main() { os.Exit(starter.Main()) }

// Command release packs archives and images, and pushes images, without Docker.
// It is a module of its own, so that the product does not depend on its libraries.
package main

import (
	"errors"
	"fmt"
	"os"
)

const usage = `usage:
  release archive FILE.tar.gz|FILE.zip DIRECTORY
  release push IMAGE FILE.tar...
  release image FILE.tar DIRECTORY IMAGE ARCH PROGRAM [ARGUMENT...]`

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch {
	case len(args) == 3 && args[0] == "archive":
		return writeArchive(args[1], args[2])
	case len(args) >= 6 && args[0] == "image":
		return image{root: args[2], name: args[3], arch: args[4], entrypoint: args[5:]}.write(args[1])
	case len(args) >= 3 && args[0] == "push":
		return push(args[1], args[2:])
	default:
		return errors.New(usage)
	}
}

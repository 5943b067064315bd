package display

import (
	"io"
	"os"

	"golang.org/x/term"
)

// IsKeyboard reports whether a person types what is read.
func IsKeyboard(in io.Reader) bool {
	file, ok := in.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// TableWidth is the width of a terminal that is wider than Width, and otherwise Width.
func TableWidth(out io.Writer) int {
	file, ok := out.(*os.File)
	if !ok {
		return Width
	}
	// The width is 0 for anything but a terminal.
	columns, _, _ := term.GetSize(int(file.Fd()))
	return max(columns, Width)
}

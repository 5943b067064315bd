package display

import (
	"io"
	"os"

	"golang.org/x/term"
)

// CanAsk reports whether a person would see a question and type the answer.
func CanAsk(answers io.Reader, questions io.Writer) bool {
	in, inIsFile := answers.(*os.File)
	out, outIsFile := questions.(*os.File)
	return inIsFile && outIsFile && term.IsTerminal(int(in.Fd())) && term.IsTerminal(int(out.Fd()))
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

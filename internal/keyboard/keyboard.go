// Package keyboard stands between the user's terminal and a workload. It brings
// in the images that the user drags or pastes, and keeps out the clipboard that
// the workload asks the terminal for.
package keyboard

import (
	"bytes"
	"io"
	"slices"
)

const (
	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"
	maxPaths   = 8 << 10 // a longer paste is text
)

// ctrlV is that key as terminals send it: plain, kitty's way and xterm's.
var ctrlV = []string{"\x16", "\x1b[118;5u", "\x1b[118;5:1u", "\x1b[27;5;118~"}

// clipboardReplies begin a terminal's answer to a request for the clipboard.
var clipboardReplies = []string{"\x1b]52;", "\x1b]5522;"}

// A Filter reads what the terminal sends. It never holds back a key.
type Filter struct {
	From io.Reader
	// Pasted returns what to paste in the place of a text. It may be nil.
	Pasted func(text string) string
	// Clipboard returns what Ctrl-V pastes, or "" to pass the key on. It may be nil.
	Clipboard func() string

	out     []byte
	recent  []byte // the end of the input so far
	paste   []byte // while it is being held
	pasting bool
	holding bool
	muted   bool // within a reply
	err     error
}

func (f *Filter) Read(p []byte) (int, error) {
	for len(f.out) == 0 && f.err == nil && len(p) > 0 {
		var n int
		n, f.err = f.From.Read(p)
		if f.isCtrlV(p[:n]) {
			if text := f.Clipboard(); text != "" {
				f.out = []byte(pasteStart + text + pasteEnd)
				break
			}
		}
		for _, b := range p[:n] {
			f.take(b)
		}
	}
	n := copy(p, f.out)
	if f.out = f.out[n:]; len(f.out) > 0 {
		return n, nil
	}
	return n, f.err
}

// isCtrlV wants the key by itself, as a hand sends it, and not amid a terminal's
// answer to the workload.
func (f *Filter) isCtrlV(input []byte) bool {
	return f.Clipboard != nil && !f.pasting && !f.muted && slices.Contains(ctrlV, string(input))
}

func (f *Filter) take(b byte) {
	last := f.recent[max(0, len(f.recent)-1):]
	if f.recent = f.recent[max(0, len(f.recent)-15):]; b == 0x9d && (len(last) == 0 || last[0] < 0x80) {
		f.recent = append(f.recent, "\x1b]"...) // the same in eight bits, unless it is part of a letter
	} else {
		f.recent = append(f.recent, b)
	}
	ended := func(text string) bool { return bytes.HasSuffix(f.recent, []byte(text)) }
	if f.muted = f.muted && b >= ' ' && b != 0x9c; f.muted {
		return
	}
	if f.holding {
		f.paste = append(f.paste, b)
	} else {
		f.out = append(f.out, b)
	}
	switch {
	case slices.ContainsFunc(clipboardReplies, ended):
		f.muted = true
	case ended(pasteStart):
		f.pasting, f.holding = true, f.Pasted != nil
	case ended(pasteEnd) && f.holding:
		f.out = append(f.out, f.Pasted(string(bytes.TrimSuffix(f.paste, []byte(pasteEnd))))+pasteEnd...)
		f.pasting, f.holding, f.paste = false, false, nil
	case ended(pasteEnd):
		f.pasting = false
	case len(f.paste) > maxPaths:
		f.out, f.holding, f.paste = append(f.out, f.paste...), false, nil
	}
}

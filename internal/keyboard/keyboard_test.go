package keyboard

import (
	"io"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestInputPassesInAnyPiecesButForTheClipboard(t *testing.T) {
	long := strings.Repeat("x", maxPaths+9)
	cases := [][2]string{
		{"ls\r", "ls\r"}, {"Н52;a", "Н52;a"}, {"a\x9d52;c;U0VDUkVU\x9c", "a\x9d52;\x9c"}, {"\x1b", "\x1b"}, {"\x1b[A”é", "\x1b[A”é"}, {"\x1b]11;rgb:0/0/0\x07", "\x1b]11;rgb:0/0/0\x07"},
		{"\x1b]52;c;U0VDUkVU\x07", "\x1b]52;\x07"}, {"\x1b]5522;type=read;U0VDUkVU\x1b\\", "\x1b]5522;\x1b\\"},
		{pasteStart + "a\x16b" + pasteEnd, pasteStart + "A\x16B" + pasteEnd}, {pasteStart + long + pasteEnd, pasteStart + long + pasteEnd},
	}
	rapid.Check(t, func(t *rapid.T) {
		var in, want string
		for _, c := range rapid.SliceOf(rapid.SampledFrom(cases)).Draw(t, "input") {
			in, want = in+c[0], want+c[1]
		}
		var pieces []io.Reader
		for size := rapid.IntRange(1, 20).Draw(t, "size"); in != ""; in = in[min(size, len(in)):] {
			pieces = append(pieces, strings.NewReader(in[:min(size, len(in))]))
		}
		got, err := io.ReadAll(&Filter{From: io.MultiReader(pieces...), Pasted: strings.ToUpper, Clipboard: func() string { return "image" }})
		if err != nil || string(got) != want {
			t.Fatalf("got %.200q, %v", got, err)
		}
	})
}

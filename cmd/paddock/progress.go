package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"paddock/internal/printable"
)

// showProgress draws a bar for a long step until done is called. No installer
// knows its total beforehand, so the bar sweeps, and the figures tell how far
// it is. With no terminal, it only names the step.
func showProgress(step string, written func() int64) (done func()) {
	if !isTerminal(os.Stderr) {
		say(step)
		return func() {}
	}
	const eraseLine = "\r\x1b[K"
	release := holdMessages()
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for frame, start := 0, time.Now(); ; frame++ {
			line := fmt.Sprintf("%s %s  %s", sweep(frame), time.Since(start).Truncate(time.Second), printable.Line(step))
			if n := written(); n >= 1e6 {
				line += fmt.Sprintf(", %d MB", n/1e6)
			}
			// A line that wraps cannot be drawn over.
			if width, _, err := term.GetSize(int(os.Stderr.Fd())); err == nil && width > 0 {
				line = fmt.Sprintf("%.*s", width-1, line)
			}
			fmt.Fprint(os.Stderr, eraseLine+line)
			select {
			case <-stop:
				fmt.Fprint(os.Stderr, eraseLine)
				return
			case <-time.After(100 * time.Millisecond):
			}
		}
	}()
	return func() {
		close(stop)
		<-stopped
		release()
	}
}

func sweep(frame int) string {
	const room = 10
	at := frame % (2 * room)
	at = min(at, 2*room-at)
	return "[" + strings.Repeat(" ", at) + "====" + strings.Repeat(" ", room-at) + "]"
}

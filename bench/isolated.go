package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

// isolated times a private copy of 100,000 files, up to the workload's first
// output. They are sized as source files are, since each is read.
func (b *bench) isolated() error {
	project := b.home + "/isolated"
	for i := range 100_000 {
		folder := fmt.Sprintf("%s/node_modules/%d/%d", project, i/3000, i/20)
		text := strings.Repeat(fmt.Sprintf("%15d\n", i), 1+i%256)
		if err := errors.Join(os.MkdirAll(folder, 0o755), os.WriteFile(fmt.Sprint(folder, "/", i), []byte(text), 0o644)); err != nil {
			return err
		}
	}
	if err := b.command(project, "git", "init", "-q", "-b", "main").Run(); err != nil {
		return err
	}
	// No copy is deleted until the end: ext4 is slow to reuse an inode just freed.
	ready := func(script string) func() (float64, error) {
		return func() (float64, error) {
			if err := b.command(project, "sync").Run(); err != nil {
				return 0, err
			}
			cmd := b.command(project, "sh", "-ec", script, b.paddock)
			cmd.Stderr = nil
			stdout, err := cmd.StdoutPipe()
			began := time.Now()
			if err = errors.Join(err, cmd.Start()); err != nil {
				return 0, err
			}
			_, err = stdout.Read(make([]byte, 1))
			took := millisecondsSince(began)
			return took, errors.Join(err, cmd.Wait())
		}
	}
	m, err := medians(3, ready(`"$0" sh --workspace-mode isolated -- sh -c 'echo; touch changed'`), ready(`cp -a . "$(mktemp -d -p "$HOME")"; echo`))
	if err != nil {
		return err
	}
	b.row("isolated workspace, 100,000 files", ms(m[0]), ms(m[1])+" cp -a", fmt.Sprintf("%.2f×", m[0]/m[1]), "at most 1×", m[0] <= m[1])
	return nil
}

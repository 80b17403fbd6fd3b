package toolbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"paddock/internal/hint"
)

const installTimeout = time.Hour

// A Sandbox has no workspace and no keys, and reaches the user's registries.
type Sandbox interface {
	// Output runs a command that must succeed. What it returns is of bounded
	// size, and hostile. It may be called from several goroutines.
	Output(args ...string) (string, error)
	// Close returns once nothing runs inside.
	Close() error
}

// An Installer fills a toolbox, and changes its pins.
type Installer struct {
	*Toolbox

	// Start returns a Sandbox that ends with ctx, and keeps its own files in the
	// folder state. It can write to the Path of each of staged.
	Start func(ctx context.Context, state string, staged ...Tool) (Sandbox, error)

	// Show is told of each long step. It returns what to call when that ends.
	// written returns how many bytes the step has put on disk.
	Show func(step string, written func() int64) (done func())
}

// Install installs those of tools that are missing.
func (in Installer) Install(ctx context.Context, tools ...Tool) error {
	for _, t := range tools {
		if t.Installed {
			continue
		}
		if err := in.install(ctx, t); err != nil {
			return fmt.Errorf("installing %s: %w", t, err)
		}
	}
	return nil
}

func (in Installer) install(ctx context.Context, t Tool) error {
	var written atomic.Int64
	defer in.Show("installing "+t.String(), written.Load)()
	return in.atWork(ctx, t, func(ctx context.Context, work string) error {
		if in.at(t, t.Version).Installed {
			return nil // another was first
		}
		staged := t
		staged.From, staged.Path = FromRecipe, filepath.Join(work, "files")
		if err := os.Mkdir(staged.Path, 0o700); err != nil {
			return err
		}
		box, err := in.Start(ctx, work, staged)
		if err != nil {
			return err
		}
		go measure(ctx, box, t, &written)
		_, err = runAll(box, managerOf(t).install(t))
		if err == nil && len(t.wanted.Check) > 0 {
			// npm succeeds even if the part for this platform did not arrive.
			if _, err = box.Output(t.wanted.Check...); err != nil {
				err = fmt.Errorf("it does not run: %w", err)
			}
		}
		// The installer may have closed the folder even to its owner.
		if err := errors.Join(err, box.Close(), ctx.Err(), os.Chmod(staged.Path, 0o700)); err != nil {
			return err
		}
		return os.Rename(staged.Path, t.Path)
	})
}

// atWork gives work an empty folder beside t's versions, while other processes
// wait. Its name is fixed, so that what a killed process left is cleared.
func (in Installer) atWork(ctx context.Context, t Tool, work func(ctx context.Context, dir string) error) error {
	if program := managerOf(t).program; HostProgram(in.User, program) == "" {
		return hint.Wrap(fmt.Errorf("%s is not on PATH", program), "install it; paddock runs it inside a sandbox")
	}
	versions := filepath.Dir(in.at(t, "").Path)
	unlock, err := lock(ctx, filepath.Join(versions, "lock"))
	if err != nil {
		return err
	}
	defer unlock()
	dir := filepath.Join(versions, "work")
	if err := errors.Join(removeTree(dir), os.Mkdir(dir, 0o700)); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, installTimeout, errors.New("it did not end in an hour"))
	defer cancel()
	if err = work(ctx, dir); err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return errors.Join(err, removeTree(dir))
}

// removeTree removes what a sandbox that has ended left, read-only folders too.
func removeTree(dir string) error {
	_ = filepath.WalkDir(dir, func(path string, e fs.DirEntry, err error) error {
		if err == nil && e.IsDir() {
			_ = os.Chmod(path, 0o700) // RemoveAll reports what matters
		}
		return nil
	})
	return os.RemoveAll(dir)
}

// runAll returns what the last of commands prints.
func runAll(box Sandbox, commands [][]string) (output string, err error) {
	for _, args := range commands {
		if output, err = box.Output(args...); err != nil {
			return "", err
		}
	}
	return output, nil
}

// measure keeps written up to date until ctx ends. The sandbox does the counting,
// as the host walks no tree that an installer can still change.
func measure(ctx context.Context, box Sandbox, t Tool, written *atomic.Int64) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(time.Second):
		}
		output, _ := box.Output("sh", "-c", `du -skc . "$0" | tail -n 1 | cut -f 1`, t.Inside())
		if kib, err := strconv.ParseUint(strings.TrimSpace(output), 10, 32); err == nil {
			written.Store(int64(kib) << 10)
		}
	}
}

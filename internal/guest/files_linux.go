package guest

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"paddock/internal/channel"
	"paddock/internal/host"
	"paddock/internal/settings"
	"paddock/internal/statefile"
)

const (
	receiptVersion = 1
	maxSettings    = 64 << 20
)

// A receipt is what the last Delivery brought.
type receipt struct {
	Version  int               `json:"version"`
	Copies   []channel.Raw     `json:"copies"`
	Settings map[string]string `json:"settings"`
}

func files(conn net.Conn, request json.RawMessage) {
	stream := conn.(*channel.Stream)
	var d channel.Delivery
	if json.Unmarshal(request, &d) != nil {
		return
	}
	home := string(d.Home)
	// Other sandboxes share this home.
	unlock, err := statefile.Lock(home + "/.paddock/lock")
	if err == nil {
		defer unlock()
	}
	wanted := []int{}
	for i, c := range d.Copies {
		if err == nil && lacks(home, c) {
			wanted = append(wanted, i)
		}
	}
	err = errors.Join(err, stream.Send(wanted))
	for _, i := range wanted {
		var content channel.Content
		if stream.Receive(&content) != nil {
			return
		}
		if err == nil {
			err = place(filepath.Join(home, string(d.Copies[i].Path)), d.Copies[i], content)
		}
	}
	if err == nil {
		err = settle(home, d)
	}
	var failure string
	if err != nil {
		failure = err.Error()
	}
	_ = stream.Send(failure)
}

func lacks(home string, c channel.Copy) bool {
	if c.Unless != "" {
		_, err := os.Lstat(filepath.Join(home, string(c.Unless)))
		return err != nil
	}
	info, err := os.Lstat(filepath.Join(home, string(c.Path)))
	return err != nil || info.Size() != c.Size || info.ModTime().UnixNano() != c.Time || info.Mode() != c.Mode
}

// place does not wait for the disk: a file that a crash cuts short has the
// wrong size, and is copied again.
func place(path string, c channel.Copy, content channel.Content) error {
	if content.Withheld {
		return os.RemoveAll(path)
	}
	// Where the user now has a folder, there may have been a file.
	for dir := filepath.Dir(path); dir != "/"; dir = filepath.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && info.IsDir() {
			break
		}
		os.Remove(dir)
	}
	temp := path + ".paddock-new"
	os.Remove(temp)
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		os.RemoveAll(path)
	}
	return errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(temp, content.Data, c.Mode), os.Chmod(temp, c.Mode),
		os.Chtimes(temp, time.Time{}, time.Unix(0, c.Time)), os.Rename(temp, path))
}

// settle removes what the user no longer has, and merges the settings.
func settle(home string, d channel.Delivery) error {
	receiptPath := filepath.Join(home, ".paddock", d.Name+".json")
	var last receipt
	if data, err := host.ReadFile(receiptPath, maxSettings); err == nil && json.Unmarshal(data, &last) == nil && last.Version > receiptVersion {
		return fmt.Errorf("a newer paddock wrote %s", receiptPath)
	}
	now := receipt{Version: receiptVersion, Settings: map[string]string{}}
	current := map[channel.Raw]bool{}
	for _, c := range d.Copies {
		if c.Unless == "" {
			now.Copies, current[c.Path] = append(now.Copies, c.Path), true
		}
	}
	for _, path := range last.Copies {
		if current[path] {
			continue
		}
		// And the folders that this empties.
		for rel := string(path); filepath.IsLocal(rel) && rel != "." && os.Remove(filepath.Join(home, rel)) == nil; {
			rel = filepath.Dir(rel)
		}
	}
	for path, before := range last.Settings {
		gone := !slices.ContainsFunc(d.Settings, func(m channel.Merged) bool { return m.Path == path })
		if gone && filepath.IsLocal(path) {
			if err := merge(filepath.Join(home, path), before, channel.Merged{}); err != nil {
				return err
			}
		}
	}
	for _, m := range d.Settings {
		if err := merge(filepath.Join(home, m.Path), last.Settings[m.Path], m); err != nil {
			return err
		}
		now.Settings[m.Path] = m.Follow
	}
	if reflect.DeepEqual(now, last) {
		return nil
	}
	return statefile.WriteJSON(receiptPath, now)
}

// merge writes only when something changes, as an agent in another sandbox may
// be writing the file too.
func merge(path, before string, m channel.Merged) error {
	text, err := host.ReadText(path, maxSettings)
	tree, parseErr := settings.Parse(path, text)
	if parseErr != nil || err != nil && !errors.Is(err, fs.ErrNotExist) {
		if err := os.Rename(path, fmt.Sprint(path, ".broken-", time.Now().Unix())); err != nil {
			return err
		}
		tree = settings.Tree{}
	}
	was, _ := settings.Render(path, tree)
	old, _ := settings.Parse(path, before)
	follow, followErr := settings.Parse(path, m.Follow)
	set, setErr := settings.Parse(path, m.Set)
	settings.Follow(tree, old, follow)
	settings.Overlay(tree, set)
	text, err = settings.Render(path, tree)
	if err := errors.Join(followErr, setErr, err); err != nil || text == was {
		return err
	}
	return statefile.Write(path, []byte(text))
}

package toolbox

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/google/renameio/v2"
	"github.com/pelletier/go-toml/v2"

	"paddock/internal/hint"
	"paddock/internal/host"
	"paddock/internal/recipe"
)

// LockName is the name of a file of pins.
const LockName = "paddock.lock"

const (
	formatVersion = 1
	maxLockSize   = 64 << 10
)

// A Scope is the user's pins, or a project's.
type Scope struct {
	Name string // FromUser or FromProject
	File string

	state string // a folder that no sandbox sees
}

// pins holds versions. It names no registry, file or script, so a project's
// needs no trust: it only chooses among the releases of what a recipe names.
type pins map[recipe.ID]string

type lockFile struct {
	Version int               `toml:"version"`
	NPM     map[string]string `toml:"npm,omitempty"`
	Pip     map[string]string `toml:"pip,omitempty"`
}

func (f lockFile) tables() map[string]map[string]string {
	return map[string]map[string]string{recipe.NPM: f.NPM, recipe.Pip: f.Pip}
}

// Exists reports whether the scope has a file.
func (s Scope) Exists() bool {
	_, err := os.Lstat(s.File)
	return err == nil
}

func (s Scope) read() (pins, error) {
	info, err := os.Lstat(s.File)
	if errors.Is(err, fs.ErrNotExist) {
		return pins{}, nil
	}
	var text string
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a plain file", s.File)
	} else if err == nil {
		text, err = host.ReadText(s.File, maxLockSize)
	}
	if err != nil {
		return nil, hint.Wrap(err, "make it a plain file of at most %d KiB, or delete it", maxLockSize>>10)
	}
	return parsePins(s.File, text)
}

func parsePins(path, text string) (pins, error) {
	const fix = `it holds version = 1, and under [npm] or [pip] lines like "name" = "1.2.3"; correct it, or delete it`
	var f lockFile
	err := toml.NewDecoder(strings.NewReader(text)).DisallowUnknownFields().Decode(&f)
	if f.Version > formatVersion {
		return nil, hint.Wrap(fmt.Errorf("a newer paddock wrote %s", path), "upgrade paddock")
	}
	if bad, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := bad.Position()
		return nil, hint.Wrap(fmt.Errorf("%s:%d: this line does not belong in a lock file", path, line), fix)
	}
	if err != nil || f.Version != formatVersion {
		return nil, hint.Wrap(fmt.Errorf("%s is not a lock file", path), fix)
	}
	p := pins{}
	for manager, table := range f.tables() {
		for name, version := range table {
			id := recipe.ID{Manager: manager, Name: name}
			if err := id.Check(version); err != nil {
				return nil, fmt.Errorf("%s: %w", path, err)
			}
			p[id] = version
		}
	}
	return p, nil
}

// write replaces the file. It stays when its last pin goes, or the next rollback
// in a project would undo a change to the user's own.
func (s Scope) write(p pins) error {
	f := lockFile{formatVersion, map[string]string{}, map[string]string{}}
	for id, version := range p {
		f.tables()[id.Manager][id.Name] = version
	}
	data, err := toml.Marshal(f)
	if err != nil {
		return err
	}
	data = append([]byte("# The versions that paddock runs. Change them with: paddock deps\n"), data...)
	return renameio.WriteFile(s.File, data, 0o644, renameio.WithTempDir(filepath.Dir(s.File)))
}

func (p pins) ids() []recipe.ID { return slices.SortedFunc(maps.Keys(p), recipe.ID.Compare) }

// set takes "" for no pin.
func (p pins) set(id recipe.ID, version string) {
	if p[id] = version; version == "" {
		delete(p, id)
	}
}

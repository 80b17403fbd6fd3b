package sshagent

import (
	"fmt"
	"path/filepath"
	"strings"

	"paddock/internal/host"
)

const maxFile = 16 << 20

// PublicKey returns the public key in the file at path, or beside it, or "".
func PublicKey(u *host.User, path string) string {
	for _, name := range []string{path + ".pub", path} {
		data, _ := u.ReadOwn(name, maxFile)
		if text := strings.TrimSpace(host.Text(data)); IsPublicKey(text) {
			return text
		}
	}
	return ""
}

// IsPublicKey reports whether text is one, as a .pub file has it.
func IsPublicKey(text string) bool {
	kind, rest, _ := strings.Cut(text, " ")
	family, _, _ := strings.Cut(kind, "-")
	return (family == "ssh" || family == "ecdsa" || family == "sk") && strings.HasPrefix(rest, "AAAA") && !strings.Contains(rest, "\n")
}

// Config returns the user's ssh config as it must be inside: in one file, with
// public keys in the place of private ones, and nothing that leads to a socket of
// the host. provide makes a file appear there, and returns its path.
func Config(u *host.User, path string, provide func(name, text string) string) (string, error) {
	var b strings.Builder
	var add func(path, block string, depth int) error
	add = func(path, block string, depth int) error {
		data, err := u.ReadOwn(path, maxFile)
		if err != nil {
			return err
		}
		for line := range strings.Lines(host.Text(data)) {
			line = strings.TrimSpace(line)
			end := strings.IndexAny(line+" ", " \t=")
			value := strings.Trim(line[end:], " \t=\"")
			switch strings.ToLower(line[:end]) {
			case "host", "match":
				block = line
			case "include":
				for pattern := range strings.FieldsSeq(value) {
					if pattern = u.Expand(strings.Trim(pattern, `"`)); !filepath.IsAbs(pattern) {
						pattern = filepath.Join(u.Home, ".ssh", pattern)
					}
					files, _ := filepath.Glob(pattern)
					for _, file := range files {
						if depth < 8 && b.Len() < maxFile && add(file, block, depth+1) == nil {
							fmt.Fprintln(&b, block) // the one that the Include stood in
						}
					}
				}
				continue
			case "identityfile", "certificatefile":
				key := PublicKey(u, u.Expand(strings.Replace(value, "%d", "~", 1)))
				if key == "" {
					continue
				}
				line = fmt.Sprintf("%s %q", line[:end], provide(fmt.Sprint("ssh/", b.Len(), ".pub"), key+"\n"))
			case "identityagent", "controlmaster", "controlpath", "controlpersist", "usekeychain", "addkeystoagent", "pkcs11provider", "setenv":
				continue
			}
			if !strings.HasPrefix(line, "#") {
				fmt.Fprintln(&b, line)
			}
		}
		return nil
	}
	err := add(path, "Host *", 0)
	return b.String(), err
}

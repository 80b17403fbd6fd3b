package test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path"
	"strings"
	"sync"
)

// A registry is the user's mirror, for npm and for pip.
type registry struct {
	w *world

	mu        sync.Mutex // guards the fields below
	manifests map[string]map[string]any
	latest    map[string]string
	files     map[string][]byte
	fetched   []string
}

const registryURL = "https://mirror.corp.test"

func (w *world) withRegistry() *registry {
	r := &registry{w: w, manifests: map[string]map[string]any{}, latest: map[string]string{}, files: map[string][]byte{}}
	w.net.add("mirror.corp.test", r)
	w.write("~/.npmrc", "registry="+registryURL+"/\n//mirror.corp.test/:_authToken="+realKey+"\n")
	w.write("~/.config/pip/pip.conf", "[global]\nindex-url = "+registryURL+"/simple\n")
	w.env["PIP_CERT"] = w.env["SSL_CERT_FILE"]
	if !w.exists(tools + "/node/.pins") {
		w.t.Fatal("Node is not installed; run make test")
	}
	w.env["PATH"] = tools + "/node/bin:" + w.env["PATH"]
	return r
}

// publish adds the latest version of an npm package, whose program prints its
// name and version. postinstall is a shell script.
func (r *registry) publish(name, version, postinstall string) {
	r.publishProgram(name, version, path.Base(name), "echo "+path.Base(name)+" "+version, postinstall)
}

func (r *registry) publishProgram(name, version, program, script, postinstall string) {
	file := fmt.Sprintf("/files/%s-%s.tgz", path.Base(name), version)
	manifest := map[string]any{
		"name": name, "version": version, "bin": map[string]string{program: "main.sh"},
		"scripts": map[string]string{"postinstall": "bash -e postinstall.sh"}, "dist": map[string]string{"tarball": registryURL + file},
	}
	text, err := json.Marshal(manifest)
	r.w.must(err)
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for name, text := range map[string]string{"package.json": string(text), "main.sh": "#!/bin/sh\n" + script, "postinstall.sh": postinstall} {
		r.w.must(archive.WriteHeader(&tar.Header{Name: "package/" + name, Mode: 0o755, Size: int64(len(text))}))
		_, err = io.WriteString(archive, text)
		r.w.must(err)
	}
	r.w.must(archive.Close())
	r.w.must(zipped.Close())
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.manifests[name] == nil {
		r.manifests[name] = map[string]any{}
	}
	r.manifests[name][version], r.latest[name], r.files[file] = manifest, version, packed.Bytes()
}

// publishWheel is publish for a Python package.
func (r *registry) publishWheel(name, version string) {
	var packed bytes.Buffer
	archive, info := zip.NewWriter(&packed), name+"-"+version+".dist-info/"
	for file, text := range map[string]string{
		name + ".py":              fmt.Sprintf("def main(): print(%q)", name+" "+version),
		info + "METADATA":         "Metadata-Version: 2.1\nName: " + name + "\nVersion: " + version + "\n",
		info + "WHEEL":            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
		info + "entry_points.txt": fmt.Sprintf("[console_scripts]\n%s = %[1]s:main\n", name),
		info + "RECORD":           "",
	} {
		f, err := archive.Create(file)
		r.w.must(err)
		_, err = io.WriteString(f, text)
		r.w.must(err)
	}
	r.w.must(archive.Close())
	r.mu.Lock()
	defer r.mu.Unlock()
	file := name + "-" + version + "-py3-none-any.whl"
	r.files["/files/"+file] = packed.Bytes()
	r.files["/simple/"+name+"/"] = fmt.Appendf(r.files["/simple/"+name+"/"], `<!DOCTYPE html><a href="/files/%s">%[1]s</a>`, file)
}

func (r *registry) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fetched = append(r.fetched, req.URL.Path)
	switch name := req.URL.Path[1:]; {
	case r.files[req.URL.Path] != nil:
		_, _ = w.Write(r.files[req.URL.Path])
	case r.manifests[name] != nil:
		_ = json.NewEncoder(w).Encode(map[string]any{"name": name, "versions": r.manifests[name], "dist-tags": map[string]string{"latest": r.latest[name]}})
	default:
		http.NotFound(w, req)
	}
}

// requests counts those whose path holds text.
func (r *registry) requests(text string) (n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, path := range r.fetched {
		if strings.Contains(path, text) {
			n++
		}
	}
	return n
}

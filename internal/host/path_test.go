package host

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// The standard library is the reference wherever a path exists.
func TestRouteEndsWhereTheKernelWould(t *testing.T) {
	root := Resolve(t.TempDir())
	if err := os.MkdirAll(root+"/a/b", 0o755); err != nil {
		t.Fatal(err)
	}
	for link, target := range map[string]string{"deep": "a/b", "a/up": "..", "a/b/abs": root + "/deep/..", "loop": "loop", "gone": "nowhere"} {
		if err := os.Symlink(target, root+"/"+link); err != nil {
			t.Fatal(err)
		}
	}
	if got := Route(root + "/a/b/abs/new"); !slices.Equal(got, []string{root + "/a/b/abs", root + "/deep", root + "/a/new"}) {
		t.Errorf("got %q", got)
	}
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfN(rapid.SampledFrom(strings.Fields("a b deep up abs loop gone . ..")), 0, 5).Draw(t, "names")
		path := root + "/" + strings.Join(names, "/")
		got := Resolve(path)
		if want, err := filepath.EvalSymlinks(path); err == nil && got != want {
			t.Fatalf("%s is %s, not %s", path, want, got)
		}
	})
}

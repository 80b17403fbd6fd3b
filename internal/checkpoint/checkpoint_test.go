package checkpoint

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"paddock/internal/host"
)

func TestDiskUseIsBounded(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	user, err := host.NewUser([]string{"HOME=" + t.TempDir()})
	must(err)
	var said string
	st := Store{User: user, Root: t.TempDir(), State: t.TempDir(), Size: 1000, Notify: func(message string) { said = message }}
	save := func(text string) (checkpoints, files int) {
		must(os.WriteFile(st.Root+"/file", []byte(text), 0o600))
		must(st.Save(t.Context(), Options{Agent: "a", Folders: []string{st.Root}}))
		list, err := st.List()
		must(err)
		entries, err := os.ReadDir(st.path("files"))
		must(err)
		return len(list), len(entries)
	}
	must(os.WriteFile(st.Root+"/huge", make([]byte, 1001), 0o600))
	save("same")
	if n, _ := save("same"); n != 1 || !strings.HasSuffix(said, "huge") {
		t.Errorf("two idle runs left %d checkpoints, and said %q", n, said)
	}
	for i := range 2 * maxKept {
		save(fmt.Sprint(i))
	}
	if n, files := save("last"); n != maxKept || files != maxKept {
		t.Errorf("many runs left %d checkpoints and %d files", n, files)
	}
	save(strings.Repeat("a", 900))
	save(strings.Repeat("b", 900))
	if n, files := save(strings.Repeat("c", 900)); n != 2 || files != 2 {
		t.Errorf("large runs left %d checkpoints and %d files", n, files)
	}
}

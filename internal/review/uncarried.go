package review

import (
	"os"
	"path"
	"path/filepath"
	"strings"

	"paddock/internal/host"
	"paddock/internal/tree"
)

// keepGit has the copy's data of a repository set aside, and not deleted.
func (r *Review) keepGit(repo repo) {
	if dotGit := path.Join(repo.Name, ".git"); r.keptGit[dotGit] == "" {
		r.keptGit[dotGit], r.LeftOut = repo.Common, append(r.LeftOut, dotGit)
	}
}

// keepUncarried sets aside the work in git that apply does not bring over: notes,
// and worktrees that the sandbox added.
func (r *Review) keepUncarried(touched []string) {
	for _, name := range touched {
		for _, repo := range r.Repos {
			if strings.HasPrefix(filepath.Join(r.Set.store.Root, name), repo.Common+"/refs/notes/") {
				r.keepGit(repo)
			}
		}
		if e := r.now[name]; path.Base(name) == ".git" && name != ".git" && e.Kind == tree.File && e.Size < 8<<10 && r.Files[name].Kind == tree.None {
			var pointer strings.Builder
			if _, err := r.copy.Read(name, e, &pointer); err == nil && strings.Contains(pointer.String(), "/worktrees/") {
				r.skip[path.Dir(name)] = true
			}
		}
	}
}

// stopped reports whether git is in the middle of something in the copy alone.
// The files then lack what it has put away, such as the user's uncommitted edits.
func (r *Review) stopped(repo repo) bool {
	for _, folder := range r.Folders {
		if !host.Within(folder, repo.GitDir) {
			continue
		}
		top, err := tree.Open(r.Set.Source(folder))
		if err != nil {
			return true
		}
		defer top.Close()
		for _, name := range []string{"rebase-merge", "rebase-apply", "MERGE_HEAD", "MERGE_AUTOSTASH", "CHERRY_PICK_HEAD", "REVERT_HEAD"} {
			rel, _ := filepath.Rel(folder, repo.GitDir+"/"+name)
			inCopy, _ := top.Stat(rel)
			if _, err := os.Lstat(repo.GitDir + "/" + name); err != nil && inCopy.Kind != tree.None {
				return true
			}
		}
	}
	return false
}

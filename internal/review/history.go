package review

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"paddock/internal/hint"
	"paddock/internal/hostgit"
)

// A History is what git did in the copy of one checkout.
type History struct {
	Checkout string   `json:"checkout"` // from the root
	Commits  []string `json:"commits"`  // the new ones, newest first: id and subject
	Notes    []string `json:"actions"`  // what applying does to the refs

	review       *Review
	repo         repo
	dir          string // scratch
	ours, theirs hostgit.Refs
	moves        []move
	stashes      []string // oldest first
	switches     bool     // HEAD goes to the copy's branch, or is detached
}

// A move takes a ref from one commit to another or, with a base, to the merge of
// the two.
type move struct{ ref, from, to, base string }

func (h *History) note(format string, args ...any) {
	h.Notes = append(h.Notes, fmt.Sprintf(format, args...))
}

// plan never deletes a ref. Commits that cannot go where they were made go to a
// branch of their own.
func (h *History) plan(ctx context.Context, git hostgit.Git) (err error) {
	if h.ours, err = git.Refs(ctx); err != nil {
		return err
	}
	unstashed := h.theirs
	unstashed.Stashes = nil
	commits, err := git.Text(ctx, revisions("", unstashed)+revisions("^", h.repo.Refs), "rev-list", "--format=%h %s", "--stdin")
	if err != nil {
		return err
	}
	for line := range strings.Lines(commits) {
		if !strings.HasPrefix(line, "commit ") {
			h.Commits = append(h.Commits, fmt.Sprintf("%.200s", strings.TrimSpace(line)))
		}
	}
	base, landed := h.repo.Refs, true
	for _, ref := range slices.Sorted(maps.Keys(h.theirs.Named)) {
		if ok := h.planRef(ctx, git, ref, base.Named[ref], h.ours.Named[ref], h.theirs.Named[ref]); ref == h.theirs.Branch {
			landed = ok
		}
	}
	stayed := h.ours.Branch == base.Branch && (h.ours.Head == base.Head || h.review.Set.heads != nil)
	switch to := cmp.Or(h.theirs.Branch, h.theirs.Head); {
	case to == cmp.Or(base.Branch, base.Head) || to == cmp.Or(h.ours.Branch, h.ours.Head):
	case stayed && landed && !h.checkedOutElsewhere(ctx, git, to) && h.emptied(ctx, git, h.theirs.Head) == "":
		h.switches = true
		h.note("check out %s", hostgit.Short(to))
	case h.theirs.Branch == "":
		h.setAside("HEAD", to, "it cannot be checked out here")
	default:
		h.note("leave your checkout where it is; the copy was on %s", hostgit.Short(to))
	}
	for _, id := range slices.Backward(h.theirs.Stashes) {
		if !slices.Contains(base.Stashes, id) && !slices.Contains(h.ours.Stashes, id) {
			h.stashes = append(h.stashes, id)
			h.note("add stash %.7s", id)
		}
	}
	if head, cutOff := h.review.Set.heads[h.Checkout]; cutOff && head != h.ours.Head && len(h.Notes) == 0 {
		h.note("bring the index up to date")
	}
	return nil
}

// planRef reports whether the ref gets the copy's commits.
func (h *History) planRef(ctx context.Context, git hostgit.Git, ref, base, ours, theirs string) bool {
	follows := func(newer, older string) bool {
		_, err := git.Text(ctx, "", "merge-base", "--is-ancestor", older, newer)
		return err == nil
	}
	if theirs == base || theirs == ours || ours != base && follows(ours, theirs) {
		return true
	}
	m, name := move{ref, ours, theirs, ""}, hostgit.Short(ref)
	var why string
	switch hidden := h.emptied(ctx, git, theirs); {
	case hidden != "":
		why = "its commits empty or delete the hidden file " + hidden
	case ours != "" && strings.HasPrefix(ref, hostgit.Tags):
		why = "you have that tag"
	case ref == h.repo.Refs.Branch && ref != h.ours.Branch && h.ours.Branch != h.theirs.Branch:
		why = "you have left that branch"
	case h.checkedOutElsewhere(ctx, git, ref):
		why = "another worktree has it checked out"
	case ours == "":
		h.note("create %s at %.7s", name, theirs)
	case follows(theirs, ours):
		h.note("advance %s to %.7s", name, theirs)
	case ours == base:
		h.note("rewrite %s: from %.7s, which stays in its reflog, to %.7s", name, ours, theirs)
	case base != "" && follows(theirs, base) && follows(ours, base) && disjoint(ctx, git, base, ours, theirs):
		m.base = base
		h.note("merge %.7s into %s, which has new commits of yours", theirs, name)
	default:
		why = "your own commits there touch the same files, or rewrote it"
	}
	if why != "" {
		h.setAside(ref, theirs, why)
		return false
	}
	h.moves = append(h.moves, m)
	return true
}

func (h *History) setAside(ref, id, why string) {
	_, name, _ := strings.Cut(strings.TrimPrefix(ref, "refs/"), "/")
	folder := hostgit.Branches
	if strings.HasPrefix(ref, hostgit.Tags) {
		folder = hostgit.Tags
	}
	aside := folder + "paddock/" + h.review.Set.ID + "/" + cmp.Or(name, "detached")
	h.moves = append(h.moves, move{aside, h.ours.Named[aside], id, ""})
	h.note("keep the copy's %s as %s, as %s", hostgit.Short(ref), hostgit.Short(aside), why)
}

func (h *History) checkedOutElsewhere(ctx context.Context, git hostgit.Git, ref string) bool {
	if ref == h.ours.Branch || h.ours.Named[ref] == "" {
		return false
	}
	at, _ := git.Text(ctx, "", "for-each-ref", "--format=%(worktreepath)", ref)
	return strings.TrimSpace(at) != ""
}

// emptied returns a hidden file that new commits have as the sandbox saw it.
func (h *History) emptied(ctx context.Context, git hostgit.Git, tip string) string {
	if len(h.review.Hidden) == 0 || tip == "" {
		return ""
	}
	empty, _ := git.Text(ctx, "", "hash-object", "--no-filters", "--stdin")
	commits, _ := git.Text(ctx, tip+"\n"+revisions("^", h.repo.Refs), "rev-list", "--stdin")
	out, _ := git.Text(ctx, commits+"\n", "diff-tree", "-r", "-z", "--root", "--no-commit-id", "--no-renames", "--stdin")
	for name, entry := range parseDiff(out) {
		if full := path.Join(h.Checkout, name); h.review.Hidden.Covers(full) && (strings.HasSuffix(entry, " "+empty) || strings.HasPrefix(entry, "000000 ")) {
			return full
		}
	}
	return ""
}

// parseDiff maps each path in git's raw diff to its first new mode and object.
func parseDiff(out string) map[string]string {
	entries := map[string]string{}
	for items := strings.Split(out, "\x00"); len(items) >= 2; items = items[2:] {
		if f := strings.Fields(items[0]); len(f) == 5 && entries[items[1]] == "" {
			entries[items[1]] = f[1] + " " + f[3]
		}
	}
	return entries
}

// diff compares two commits. from may be "", for none.
func diff(ctx context.Context, git hostgit.Git, from, to string) (_ map[string]string, err error) {
	if from == "" {
		if from, err = git.Text(ctx, "", "hash-object", "-t", "tree", "--stdin"); err != nil {
			return nil, err
		}
	}
	out, err := git.Text(ctx, "", "diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to)
	return parseDiff(out), err
}

func disjoint(ctx context.Context, git hostgit.Git, base, ours, theirs string) bool {
	a, errA := diff(ctx, git, base, ours)
	b, errB := diff(ctx, git, base, theirs)
	crosses := func(a, b map[string]string) bool {
		for name, entry := range a {
			for at := name; at != "."; at = path.Dir(at) {
				if b[at] != "" && (at != name || b[at] != entry) {
					return true
				}
			}
		}
		return false
	}
	return errA == nil && errB == nil && !crosses(a, b) && !crosses(b, a)
}

// plumbing is the host's git with an empty checkout, in which no filter runs.
func (h *History) plumbing(env ...string) hostgit.Git {
	return hostgit.At(h.review.Set.store.User, h.repo.GitDir, h.dir+"/empty", env...)
}

// stage brings into an index what differs between two commits.
func stage(ctx context.Context, git hostgit.Git, from, to string) error {
	entries, err := diff(ctx, git, from, to)
	if err != nil || len(entries) == 0 {
		return err
	}
	var removed, added strings.Builder
	for name, entry := range entries {
		if strings.HasPrefix(entry, "000000 ") {
			removed.WriteString(entry + "\t" + name + "\x00")
		} else {
			added.WriteString(entry + "\t" + name + "\x00")
		}
	}
	_, err = git.Text(ctx, removed.String()+added.String(), "update-index", "--add", "--replace", "-z", "--index-info")
	return err
}

// prepare adds the new objects to the repository, where nothing leads to them
// yet, and makes sure that the refs can move.
func (h *History) prepare(ctx context.Context) error {
	if _, err := os.Lstat(h.repo.GitDir + "/index.lock"); !errors.Is(err, fs.ErrNotExist) {
		return hint.Wrap(fmt.Errorf("git is at work in %s", h.review.Set.checkout(h.repo)), "wait for it; if none runs, delete %s/index.lock", h.repo.GitDir)
	}
	if err := h.unpack(ctx, h.plumbing()); err != nil {
		return err
	}
	for i, m := range h.moves {
		if m.base == "" {
			continue
		}
		git := h.plumbing("GIT_INDEX_FILE=" + h.dir + "/index")
		if _, err := git.Text(ctx, "", "read-tree", m.from); err != nil {
			return err
		}
		if err := stage(ctx, git, m.base, m.to); err != nil {
			return err
		}
		merged, err := git.Text(ctx, "", "write-tree")
		if err != nil {
			return err
		}
		if h.moves[i].to, err = git.Text(ctx, "Merge change set "+h.review.Set.ID+"\n", "commit-tree", "--no-gpg-sign", "-p", m.from, "-p", m.to, merged); err != nil {
			return err
		}
	}
	return h.moveRefs(ctx, "abort")
}

// moveRefs ends the transaction with commit, or with abort.
func (h *History) moveRefs(ctx context.Context, end string) error {
	script := "start\n"
	for _, m := range h.moves {
		script += fmt.Sprintf("update %s %s %s\n", m.ref, m.to, cmp.Or(m.from, strings.Repeat("0", len(m.to))))
	}
	_, err := h.plumbing().Text(ctx, script+"prepare\n"+end+"\n", "update-ref", "-m", "paddock apply", "--stdin")
	return err
}

// commit moves the refs, and makes the index follow HEAD from where it was.
func (h *History) commit(ctx context.Context, head string) error {
	git := h.plumbing()
	if err := h.moveRefs(ctx, "commit"); err != nil {
		return err
	}
	var commands [][]string
	if h.switches && h.theirs.Branch != "" {
		commands = append(commands, []string{"symbolic-ref", "-m", "paddock apply", "HEAD", h.theirs.Branch})
	} else if h.switches {
		commands = append(commands, []string{"update-ref", "-m", "paddock apply", "--no-deref", "HEAD", h.theirs.Head})
	}
	for _, id := range h.stashes {
		commands = append(commands, []string{"update-ref", "-m", "from change set " + h.review.Set.ID, "--create-reflog", hostgit.Stash, id})
	}
	for _, args := range commands {
		if _, err := git.Text(ctx, "", args...); err != nil {
			return err
		}
	}
	now, err := git.Refs(ctx)
	if err != nil || now.Head == "" {
		return err
	}
	return stage(ctx, git, head, now.Head)
}

package bwrap

import (
	"testing"

	"paddock/internal/backend"
)

func TestWhereALimitGoes(t *testing.T) {
	cpus := limitsOf(backend.Limits{CPUs: 1.5})[0]
	for own, want := range map[string][2]string{
		"0::/user.slice/app.slice/run.scope\n":           {"/sys/fs/cgroup/user.slice/app.slice", "150000 100000"},
		"0::/a\n3:cpuset:/b\n2:cpu,cpuacct:/c\n1:pids:/": {"/sys/fs/cgroup/cpu,cpuacct/c", "150000"},
	} {
		if parent, files := placeFor(cpus, own); parent != want[0] || files[0][1] != want[1] {
			t.Errorf("%q: got %s %v", own, parent, files)
		}
	}
}

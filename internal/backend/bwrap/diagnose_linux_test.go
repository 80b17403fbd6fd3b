package bwrap

import (
	"strings"
	"testing"
	"testing/fstest"

	"paddock/internal/hint"
)

func TestDiagnoseNamesTheCauseAndTheFix(t *testing.T) {
	const denied = "bwrap: setting up uid map: Permission denied"
	for _, c := range []struct{ said, file, content, cause, fix string }{
		{denied, "proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", "AppArmor", "profile bwrap /usr/bin/bwrap flags"},
		{"bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", "proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1", "AppArmor", "apparmor_parser"},
		{denied, "proc/sys/user/max_user_namespaces", "0\n", "turned off", "sysctl user.max_user_namespaces"},
		{denied, "proc/sys/kernel/unprivileged_userns_clone", "0\n", "only root", "unprivileged_userns_clone=1"},
		{"bwrap: No permissions to create new namespace", ".dockerenv", "", "container", "--security-opt"},
		{"bwrap: Unknown option --perms", "x", "", "too old", "0.5 or later"},
		{"something else", ".dockerenv", "", "something else", "paddock doctor"},
	} {
		err := diagnose(c.said, "/usr/bin/bwrap", fstest.MapFS{c.file: {Data: []byte(c.content)}})
		if !strings.Contains(err.Error(), c.cause) || !strings.Contains(hint.Of(err), c.fix) {
			t.Errorf("%s with %s: %v; %s", c.said, c.file, err, hint.Of(err))
		}
	}
}

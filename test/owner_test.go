package test

// up starts a long-lived sandbox, which ends with the test.
func (w *world) up(args ...string) {
	w.t.Helper()
	w.paddock(append([]string{"up"}, args...)...).ok()
}

// exec runs a bash script in an agent's long-lived sandbox.
func (w *world) exec(agent, script string) result {
	w.t.Helper()
	return w.paddock("exec", agent, "--", "bash", "-ec", script)
}

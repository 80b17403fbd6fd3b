package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/agent"
)

type agentStatus struct {
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Verified    bool     `json:"verified"`
	Program     string   `json:"program"` // "" if it is not installed
	Install     string   `json:"install"`
	NeedsKey    bool     `json:"needs_key"`
	Keys        []string `json:"keys"` // where each comes from
	Problem     string   `json:"problem,omitempty"`
}

func statusOf(a *agent.Agent) agentStatus {
	s := agentStatus{a.Name, a.Description, !a.Unverified, a.Program(), a.Install, len(a.Keys) > 0, []string{}, ""}
	keys, err := a.FindKeys()
	if err != nil && !errors.Is(err, agent.ErrNoKey) {
		s.Problem = err.Error()
	}
	for _, key := range keys {
		s.Keys = append(s.Keys, key.Origin)
	}
	return s
}

// state says in a few words whether the agent can run, or what it lacks.
func (s agentStatus) state() string {
	switch {
	case s.Program == "" && s.Install != "":
		return "not installed: " + s.Install
	case s.Program == "":
		return "not installed"
	case s.Problem != "":
		return s.Problem
	case len(s.Keys) > 0:
		return "ready, with " + strings.Join(s.Keys, ", ")
	case s.NeedsKey:
		return "no key: paddock login " + s.Name
	}
	return "ready"
}

func newAgents() *cobra.Command {
	var s settings
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "agents",
		Short: "List the agents, and whether each is installed and has a key",
		Args:  arguments(cobra.NoArgs),
		RunE: func(*cobra.Command, []string) error {
			opts, err := s.load()
			if err != nil {
				return err
			}
			if err := opts.Profile().Check(); err != nil {
				return usageError{err}
			}
			var list []agentStatus
			rows := [][]string{{"AGENT", "WHAT", "STATE"}}
			for _, a := range opts.Agents() {
				status := statusOf(a)
				what := status.Description
				if !status.Verified {
					what += " (unverified)"
				}
				list, rows = append(list, status), append(rows, []string{a.Name, what, status.state()})
			}
			if asJSON {
				return printJSON(list)
			}
			return printTable(rows)
		},
	}
	s.addProjectFlags(cmd)
	s.addProfileFlags(cmd)
	addJSONFlag(cmd, &asJSON)
	return cmd
}

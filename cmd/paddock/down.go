package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"paddock/internal/owner"
	"paddock/internal/sandbox"
)

func newDown() *cobra.Command {
	var s settings
	var all bool
	cmd := &cobra.Command{
		Use:   "down [AGENT...]",
		Short: "Stop the project's long-lived sandboxes; homes and stores stay",
		RunE: func(cmd *cobra.Command, names []string) error {
			p, err := s.project()
			if err != nil {
				return err
			}
			running, err := sandbox.List(p.User)
			stopped := 0
			for _, r := range running {
				named := len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, r.Agent) })
				if r.Detached && named && (all || r.Project == p.Root) {
					stopped, err = stopped+1, errors.Join(err, down(cmd.Context(), p, r))
				}
			}
			if owner.Notices(p, say); stopped == 0 && err == nil {
				say("no such sandbox is up; paddock ps --all lists them")
			}
			return err
		},
	}
	s.addDirFlag(cmd)
	cmd.Flags().BoolVarP(&all, "all", "a", false, "in every project")
	return cmd
}

func down(ctx context.Context, p sandbox.Project, r sandbox.Record) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	if err := owner.Down(ctx, p.User, r); err != nil {
		return err
	}
	owner.Notices(sandbox.Project{State: p.User.ProjectDir(r.Project)}, say)
	say(fmt.Sprintf("%s is down in %s", r.Agent, r.Project))
	return nil
}

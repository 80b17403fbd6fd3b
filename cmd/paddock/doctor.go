package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"paddock/internal/config"
	"paddock/internal/hint"
	"paddock/internal/printable"
	"paddock/internal/sandbox"
)

type finding struct {
	Check  string `json:"check"`
	Status string `json:"status"` // ok, note or failed
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

func judge(check, detail string, err error) finding {
	if err != nil {
		return finding{check, "failed", err.Error(), hint.Of(err)}
	}
	return finding{check, "ok", detail, ""}
}

func newDoctor() *cobra.Command {
	var s settings
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check whether a sandbox can start here, and say what to do if not",
		Args:  arguments(cobra.NoArgs),
		RunE: func(cmd *cobra.Command, _ []string) error {
			p, err := s.project()
			if err != nil {
				return err
			}
			findings := []finding{judge("sandbox", "one starts, with bubblewrap", sandbox.Probe(cmd.Context(), p.User))}
			cfg, err := config.Load(p.Sources(s.file, config.Config{}))
			findings = append(findings, judge("config", "it is valid, and trusted", err))
			if err == nil {
				findings = append(findings, examine(sandbox.Options{Project: p, Config: cfg})...)
			}
			if err := printFindings(findings, asJSON); err != nil {
				return err
			}
			if slices.ContainsFunc(findings, func(f finding) bool { return f.Status == "failed" }) {
				return exitStatus(exitFailed)
			}
			return nil
		},
	}
	s.addProjectFlags(cmd)
	addJSONFlag(cmd, &asJSON)
	return cmd
}

func examine(opts sandbox.Options) (findings []finding) {
	if opts.Config.Sandbox.Backend == config.BackendNone {
		findings = append(findings, finding{"backend", "note", "the config chooses none, which isolates nothing", ""})
	}
	for dir, mark := range opts.Project.User.Skipped() {
		findings = append(findings, finding{"PATH", "note", "paddock runs no program from " + dir + " on the host, as a sandbox could write there",
			"once you have checked that folder, delete " + mark})
	}
	if err := opts.Profile().Check(); err != nil {
		return append(findings, judge("profile", "", err))
	}
	installed := false
	for _, a := range opts.Agents() {
		if s := statusOf(a); s.Program != "" {
			f := finding{a.Name, "ok", s.state(), ""}
			if s.NeedsKey && len(s.Keys) == 0 {
				f.Status = "note"
			}
			findings, installed = append(findings, f), true
		}
	}
	if !installed {
		findings = append(findings, finding{"agents", "note", "none is installed", "paddock agents shows how to install one"})
	}
	return findings
}

func printFindings(findings []finding, asJSON bool) (err error) {
	if asJSON {
		return printJSON(findings)
	}
	for _, f := range findings {
		text := f.Detail
		if f.Fix != "" {
			text += "\n" + f.Fix
		}
		_, writeErr := fmt.Printf("%-6s  %-9s %s\n", f.Status, f.Check, strings.ReplaceAll(printable.Text(text), "\n", "\n"+strings.Repeat(" ", 18)))
		err = errors.Join(err, writeErr)
	}
	return err
}

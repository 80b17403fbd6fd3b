package main

import "github.com/spf13/cobra"

func newDiscard() *cobra.Command {
	var s settings
	cmd := &cobra.Command{
		Use:   "discard [ID]",
		Short: "Delete an isolated sandbox's changes",
		Args:  arguments(cobra.MaximumNArgs(1)),
		RunE: func(_ *cobra.Command, args []string) error {
			_, set, err := s.claim(args)
			if err != nil {
				return err
			}
			defer set.Release()
			if err := set.Discard(); err != nil {
				return err
			}
			say("discarded " + set.ID)
			return nil
		},
	}
	s.addDirFlag(cmd)
	return cmd
}

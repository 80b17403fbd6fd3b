// Package recipe describes agents as data.
package recipe

// A Recipe says how to run one agent.
type Recipe struct {
	Command []string `toml:"command"`
}

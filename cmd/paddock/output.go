package main

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"sync"
	"text/tabwriter"

	"paddock/internal/printable"
)

// voice holds paddock's messages while a workload has the screen, where they
// would be drawn over or garble it.
var voice struct {
	sync.Mutex
	holding bool
	held    []string
}

// say speaks to the user on standard error. The message may be hostile.
func say(message string) {
	const maxHeld = 1000
	text := "paddock: " + strings.ReplaceAll(printable.Text(message), "\n", "\n  ") + "\n"
	voice.Lock()
	defer voice.Unlock()
	if !voice.holding {
		fmt.Fprint(os.Stderr, text)
	} else if len(voice.held) < maxHeld {
		voice.held = append(voice.held, text)
	}
}

// holdMessages delays what is said until the returned function is called.
func holdMessages() (release func()) {
	voice.Lock()
	defer voice.Unlock()
	voice.holding = true
	return func() {
		voice.Lock()
		defer voice.Unlock()
		fmt.Fprint(os.Stderr, strings.Join(voice.held, ""))
		voice.holding, voice.held = false, nil
	}
}

// printTable writes aligned rows on standard output. Cells may be hostile.
func printTable(rows [][]string) error {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = printable.Line(cell)
		}
		fmt.Fprintln(w, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	return w.Flush()
}

func printJSON(value any) error {
	enc := json.NewEncoder(os.Stdout)
	enc.SetIndent("", "  ")
	return enc.Encode(value)
}

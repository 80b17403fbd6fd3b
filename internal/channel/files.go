package channel

import "io/fs"

// ServiceFiles brings the user's files into the home inside. The guest does the
// writing, so the host opens no path that a workload controls.
//
// The host sends a Delivery. The guest answers with the indexes of the Copies
// that it lacks, the host sends a Content for each, and the guest ends with a
// text: what went wrong, or "".
const ServiceFiles = "files"

// A Delivery lists what one agent needs. Its paths count from Home.
type Delivery struct {
	Home     Raw      `json:"home"`
	Name     string   `json:"name"` // an earlier Delivery of this name is undone where they differ
	Copies   []Copy   `json:"copies"`
	Settings []Merged `json:"settings"`
}

// A Copy is a file that is replaced whenever its size or time differs.
type Copy struct {
	Path Raw         `json:"path"`
	Size int64       `json:"size"`
	Time int64       `json:"time"` // of its last change, in nanoseconds
	Mode fs.FileMode `json:"mode"`
	// Unless, if set, makes it a starting point: it is copied only while that
	// path is missing, and never replaced or removed.
	Unless Raw `json:"unless,omitempty"`
}

// A Content is that of a Copy.
type Content struct {
	Data     []byte `json:"data"`
	Withheld bool   `json:"withheld,omitempty"`
}

// Merged is a settings file. The texts are in its own format.
type Merged struct {
	Path   string `json:"path"`
	Follow string `json:"follow"` // applied where it changed since the last Delivery
	Set    string `json:"set"`    // applied always
}

package api

import "time"

// Image is one name in the image store.
type Image struct {
	Name   string    `json:"name"`
	Digest string    `json:"digest"`
	Size   int64     `json:"size"` // bytes, unpacked
	Added  time.Time `json:"added"`
}

// ImageEvent is a line that `mcpxd images` writes for mcpx to show: progress, or at the last the outcome.
type ImageEvent struct {
	Stage       string `json:",omitempty"`
	Done, Total int64
	Images      []Image
	Failure     *Failure
}

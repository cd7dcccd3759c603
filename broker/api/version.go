package api

// Version is set by make from the checkout's tag.
var Version = "0.1.0"

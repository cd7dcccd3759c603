// Command empty is the least that an engine can be asked to run.
package main

func main() {}

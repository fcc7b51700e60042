//go:build !linux

package main

import "log"

func main() {
	log.Fatal("a node needs Linux; to test on a cluster of your own, run make e2e-helm CONTEXT=NAME IMAGE=NAME:TAG")
}

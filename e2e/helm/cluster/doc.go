// Package cluster tests the chart and the image on a cluster that runs pods. Its
// tests have the build tag "cluster", and `make e2e-helm` runs them.
package cluster

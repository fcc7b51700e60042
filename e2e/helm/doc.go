// Package helm tests what the chart renders. Package cluster, below it, installs the chart.
package helm

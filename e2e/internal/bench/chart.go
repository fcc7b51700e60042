package bench

import (
	"fmt"
	"strings"
)

// panel is one figure of the chart, with the divisor that gives its unit.
type panel struct {
	figure, title string
	per           float64
}

var (
	panels = []panel{
		{"syncCPUSeconds", "First sync, CPU seconds", 1},
		{"heapBytesPerObject", "Heap, kB an object", 1e3},
		{"peakRSSBytes", "Peak resident memory, MB", 1e6},
		{"eventCPUMicros", "A Pod update, CPU µs", 1},
		{"treeMicros", "One app's tree, CPU µs", 1},
		{"emptyClusterBytes", "An empty cluster, MB", 1e6},
	}
	bars = [][2]string{
		{"shoal", "Shoal"}, {"shoalRoots", "Shoal, only roots"}, {reference, "Argo CD"}, {compressed, "Argo CD, compressed"}, {"informers", "Informers"},
	}
)

// chart draws the medians as SVG, each figure on a scale of its own.
func chart(medians map[string]map[string]float64) string {
	const columns, width, height, labelWidth, barWidth, row = 2, 420, 152, 140, 210.0, 22
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13" fill="#1b2430">`+"\n",
		columns*width, len(panels)/columns*height+10)
	svg.WriteString(`<rect width="100%" height="100%" fill="#fff"/>` + "\n")
	for i, p := range panels {
		x, y, longest := i%columns*width+12, i/columns*height+24, 0.0
		fmt.Fprintf(&svg, `<text x="%d" y="%d" font-weight="bold">%s</text>`+"\n", x, y, p.title)
		for _, value := range medians[p.figure] {
			longest = max(longest, value)
		}
		for _, bar := range bars {
			value, measured := medians[p.figure][bar[0]]
			if !measured {
				continue
			}
			colour, length, decimals := "#aab4c0", barWidth*value/longest, 0
			y += row
			if strings.HasPrefix(bar[0], "shoal") {
				colour = "#0b6e8a"
			}
			if value/p.per < 30 {
				decimals = 1
			}
			fmt.Fprintf(&svg, `<text x="%d" y="%d">%s</text><rect x="%d" y="%d" width="%.1f" height="15" fill="%s"/><text x="%.1f" y="%d">%.*f</text>`+"\n",
				x, y, bar[1], x+labelWidth, y-12, length, colour, float64(x+labelWidth+6)+length, y, decimals, value/p.per)
		}
	}
	return svg.String() + "</svg>\n"
}

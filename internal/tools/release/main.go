// Command release packs Shoal, with neither Docker nor Helm. It runs in the root
// of the checkout, behind make:
//
//	release image   an image of the programs in bin/
//	release dist    programs and images for each platform, the charts, krew's manifest, and checksums
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

type program struct{ name, source string }

var programs = []program{{"shoal", "./cmd/shoal"}, {"shoal-agent", "./cmd/agent"}, {"shoal-hub", "./cmd/hub"}}

// release is what is being packed.
type release struct {
	// root is the checkout.
	root             string
	version, ldflags string
	imageName        string
	downloadURL      string
	chart            chart
	progress         io.Writer
}

func main() {
	if err := run(".", os.Args[1:], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "release:", err)
		os.Exit(2)
	}
}

func run(root string, args []string, progress io.Writer) (err error) {
	if len(args) == 0 || (args[0] != "image" && args[0] != "dist") {
		return errors.New("say what to make: image or dist")
	}
	r := release{root: root, progress: progress}
	flags := flag.NewFlagSet(args[0], flag.ContinueOnError)
	flags.StringVar(&r.version, "version", "dev", "the release's version")
	flags.StringVar(&r.ldflags, "ldflags", "", "linker flags for the platforms that bin/ does not cover")
	flags.StringVar(&r.imageName, "image", "", "the image's NAME:TAG (default: what the chart asks for)")
	flags.StringVar(&r.downloadURL, "download-url", "", "where the archives will be, for krew's manifest (default: the GitHub release)")
	platforms := flags.String("platforms", "", "OS/ARCH pairs, for dist (default: all)")
	arch := flags.String("arch", "", "the image's architecture (default: this machine's)")
	if err := flags.Parse(args[1:]); err != nil {
		return err
	}
	r.chart, err = readChart(filepath.Join(root, "charts", "shoal"))
	if err != nil {
		return err
	}
	r.imageName, err = imageName(r.imageName, r.chart.AppVersion)
	if err != nil {
		return err
	}
	if args[0] == "dist" {
		return r.dist(*platforms)
	}
	return r.writeImage(cmp.Or(strings.TrimSpace(*arch), runtime.GOARCH))
}

// write leaves no half-written file under the final name.
func (r release) write(path string, data []byte) error {
	target := filepath.Join(r.root, path)
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(target+".part", data, 0o644); err != nil {
		return err
	}
	_, _ = fmt.Fprintf(r.progress, "%s (%.1f MB)\n", path, float64(len(data))/1e6)
	return os.Rename(target+".part", target)
}

package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/shoal-fleet/shoal/internal/filter"
)

// Image is a version of an image that a release must run.
type Image struct {
	text                string
	version, anyVersion *filter.Text
}

// ParseImage reads an image or a pattern, as a search does.
func ParseImage(text string) (Image, error) {
	text = strings.TrimSpace(text)
	repository, _, _ := strings.Cut(text, "@")
	if colon := strings.LastIndexByte(repository, ':'); colon > strings.LastIndexByte(repository, '/') {
		repository = repository[:colon]
	}
	if repository == "" || strings.HasSuffix(text, ":") || strings.HasSuffix(text, "@") {
		return Image{}, fmt.Errorf("--image %q has an empty name or version; write it like web:1.4.2", text)
	}
	version, err := filter.CompileText("--image", text)
	if err != nil {
		return Image{}, err
	}
	anyVersion, err := filter.CompileText("--image", repository)
	return Image{text, version, anyVersion}, err
}

// others returns the running images that are another version of this one.
func (i Image) others(running []string) []string {
	return slices.DeleteFunc(slices.Clone(running), func(image string) bool {
		return !i.anyVersion.MatchImage(image) || i.version.MatchImage(image)
	})
}

func (i Image) runsIn(running []string) bool {
	return slices.ContainsFunc(running, i.version.MatchImage)
}

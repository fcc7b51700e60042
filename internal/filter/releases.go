package filter

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/shoal-fleet/shoal/protocol"
)

var releaseStatuses = []string{
	"deployed", "failed", "pending-install", "pending-upgrade", "pending-rollback", "superseded", "uninstalling", "uninstalled", "unknown",
}

var releaseFields = map[string]func(*protocol.Release) string{
	"cluster": (*protocol.Release).GetCluster, "namespace": (*protocol.Release).GetNamespace, "name": (*protocol.Release).GetName,
	"chart": (*protocol.Release).GetChart, "chartVersion": (*protocol.Release).GetChartVersion,
	"appVersion": (*protocol.Release).GetAppVersion, "status": (*protocol.Release).GetStatus,
}

// ReleaseFields names what releases can be counted by.
func ReleaseFields() []string { return slices.Sorted(maps.Keys(releaseFields)) }

// Releases selects and counts Helm releases.
type Releases struct {
	Namespace, Name          *Text
	chart, status            *Text
	chartVersion, appVersion func(string) bool
	countBy                  []func(*protocol.Release) string
}

// CompileReleases checks a request's filters on releases, and its countBy.
func CompileReleases(r *protocol.ListReleasesRequest) (*Releases, error) {
	f := &Releases{}
	var errs [7]error
	f.Namespace, errs[0] = CompileText("namespace", r.Namespace)
	f.Name, errs[1] = CompileText("name", r.Name)
	f.chart, errs[2] = CompileText("chart", r.Chart)
	f.status, errs[3] = CompileText("status", strings.ToLower(r.Status))
	f.chartVersion, errs[4] = compileVersions("chartVersion", r.ChartVersion)
	f.appVersion, errs[5] = compileVersions("appVersion", r.AppVersion)
	var fields []string
	fields, errs[6] = splitTerms("countBy", r.CountBy)
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	for _, status := range f.status.Each() {
		if !slices.ContainsFunc(releaseStatuses, status.Match) {
			return nil, fmt.Errorf("status %q is not one of Helm's; use %s", clip(status.String()), strings.Join(releaseStatuses, ", "))
		}
	}
	known := ReleaseFields()
	for _, field := range fields {
		i := slices.IndexFunc(known, func(name string) bool { return strings.EqualFold(name, strings.ReplaceAll(field, "-", "")) })
		if i < 0 {
			return nil, fmt.Errorf("countBy %q is not known; use any of %s", clip(field), strings.Join(known, ", "))
		}
		f.countBy = append(f.countBy, releaseFields[known[i]])
	}
	return f, nil
}

// compileVersions takes a list of versions and globs, or one range.
func compileVersions(field, text string) (func(string) bool, error) {
	text = strings.TrimSpace(text)
	if text == "" || !strings.ContainsAny(text[:1], "<>=!~^") || len(text) > MaxLength {
		list, err := CompileText(field, text)
		return list.Match, err
	}
	within, err := semver.NewConstraint(text)
	if err != nil {
		return nil, fmt.Errorf(`%s %q is not a range of versions; write it like ">=1.4, <2"`, field, clip(text))
	}
	// Whoever looks for old versions wants their release candidates too.
	within.IncludePrerelease = true
	return func(version string) bool {
		parsed, err := semver.NewVersion(version)
		return err == nil && within.Check(parsed)
	}, nil
}

// Match reports whether a release passes every filter.
func (f *Releases) Match(r *protocol.Release) bool {
	return f.Namespace.Match(r.Namespace) && f.Name.Match(r.Name) && f.chart.Match(r.Chart) && f.status.Match(r.Status) &&
		f.chartVersion(r.ChartVersion) && f.appVersion(r.AppVersion)
}

// Counting reports whether the request has a countBy.
func (f *Releases) Counting() bool { return f.countBy != nil }

// CountedAs returns the value under which a release is counted.
func (f *Releases) CountedAs(r *protocol.Release) string {
	values := make([]string, len(f.countBy))
	for i, field := range f.countBy {
		values[i] = field(r)
	}
	return strings.Join(values, " ")
}

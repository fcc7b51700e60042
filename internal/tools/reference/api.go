package main

import (
	"cmp"
	_ "embed"
	"fmt"
	"os"
	"path"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
)

//go:embed api_intro.md
var apiIntro string

// apiPage walks the description with gjson, which keeps the order of the .proto files.
func apiPage() (string, error) {
	description, err := os.ReadFile("protocol/openapi.swagger.json")
	if err != nil {
		return "", err
	}
	var page strings.Builder
	page.WriteString(apiIntro + "\n## Routes\n")
	for route, methods := range gjson.GetBytes(description, "paths").ForEach {
		for method, operation := range methods.ForEach {
			addRoute(&page, strings.ToUpper(method.Str)+" "+route.Str, operation)
		}
	}
	page.WriteString("\n## Messages\n")
	for name, message := range gjson.GetBytes(description, "definitions").ForEach {
		if !strings.HasPrefix(name.Str, "protobuf") && !strings.Contains(name.Str, "rpc") {
			addMessage(&page, messageName(name.Str), message)
		}
	}
	return page.String(), nil
}

func addRoute(page *strings.Builder, route string, operation gjson.Result) {
	answer := operation.Get("responses.200.schema")
	if streamed := answer.Get("properties.result"); streamed.Exists() {
		answer = streamed
	}
	fmt.Fprintf(page, "\n### `%s`\n\n%s gRPC: `%s`. Answer: %s.\n", route, prose(operation),
		strings.Replace(operation.Get("operationId").Str, "_", "/", 1), typeOf(answer))
	header := "\n| Parameter | Type | Meaning |\n|---|---|---|\n"
	for _, parameter := range operation.Get("parameters").Array() {
		switch parameter.Get("in").Str {
		case "body":
			fmt.Fprintf(page, "Body: %s.\n", typeOf(parameter.Get("schema")))
		case "query":
			fmt.Fprintf(page, "%s| `%s` | %s | %s |\n", header, parameter.Get("name").Str, typeOf(parameter), prose(parameter))
			header = ""
		}
	}
}

func addMessage(page *strings.Builder, name string, message gjson.Result) {
	fmt.Fprintf(page, "\n### %s\n", name)
	if text := prose(message); text != "" {
		fmt.Fprintf(page, "\n%s\n", text)
	}
	header := "\n| Field | Type | Meaning |\n|---|---|---|\n"
	for field, schema := range message.Get("properties").ForEach {
		fmt.Fprintf(page, "%s| `%s` | %s | %s |\n", header, field.Str, typeOf(schema), prose(schema))
		header = ""
	}
	if header != "" {
		page.WriteString("\nNo fields.\n")
	}
}

var packagePrefix = regexp.MustCompile(`^((shoal)?v1|Shoal)`)

func messageName(definition string) string {
	return packagePrefix.ReplaceAllString(path.Base(definition), "")
}

func typeOf(schema gjson.Result) string {
	switch reference := schema.Get("$ref").Str; {
	case reference != "":
		return fmt.Sprintf("[%s](#%s)", messageName(reference), strings.ToLower(messageName(reference)))
	case schema.Get("items").Exists():
		return "list of " + typeOf(schema.Get("items"))
	case schema.Get("additionalProperties").Exists():
		return "map of " + typeOf(schema.Get("additionalProperties"))
	case schema.Get("format").Str == "date-time":
		return "time"
	}
	return schema.Get("type").Str
}

func prose(item gjson.Result) string {
	text := cmp.Or(item.Get("summary").Str, item.Get("description").Str, item.Get("title").Str)
	return strings.NewReplacer("\n", " ", "|", `\|`).Replace(text)
}

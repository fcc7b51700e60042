// Package protocol is Shoal's public API: the gRPC service, its messages, its
// REST gateway, and a Go client.
//
// The .proto files and routes.yaml are the source; `make generate` writes the
// rest. Start with [Dial].
package protocol

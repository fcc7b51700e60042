package management

import (
	"context"
	"net/http"
	"path"

	"golang.org/x/sync/errgroup"

	"github.com/shoal-fleet/shoal/internal/listwatch"
)

const (
	metadataList  = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
	metadataWatch = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
	// parallelFetches bounds the objects that one feed asks for at once.
	parallelFetches = 8
)

// accept asks for metadata alone where the feed fetches the objects that it wants.
func (f *feed[T]) accept(metadata string) string {
	if f.only != nil {
		return metadata
	}
	return jsonType
}

// item makes an item of what a list or a watch brought. It is nil for an object to leave out.
func (f *feed[T]) item(ctx context.Context, data []byte) (*T, error) {
	key, _ := identify(data)
	if f.only == nil {
		return f.reduce(key, data), nil
	}
	if !f.only(key, data) {
		return nil, nil
	}
	address := path.Join("/api/v1/namespaces", key.namespace, path.Base(f.path), key.name)
	data, err := f.link.read(ctx, address, nil, jsonType)
	if listwatch.StatusCode(err) == http.StatusNotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return f.reduce(key, data), nil
}

// addPage adds the items of one page of a list.
func (f *feed[T]) addPage(ctx context.Context, items map[objectKey]*T, p page) error {
	made := make([]*T, len(p.Items))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(1)
	if f.only != nil {
		group.SetLimit(parallelFetches)
	}
	for i, data := range p.Items {
		group.Go(func() (err error) {
			made[i], err = f.item(ctx, data)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, item := range made {
		if key, _ := identify(p.Items[i]); item != nil {
			items[key] = item
		}
	}
	return nil
}

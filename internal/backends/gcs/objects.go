package gcs

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/api/googleapi"
	"google.golang.org/api/storage/v1"

	"github.com/tofuseal/tofuseal/internal/backends"
	"github.com/tofuseal/tofuseal/internal/fault"
	"github.com/tofuseal/tofuseal/internal/limits"
)

// No object has generation 0.
const (
	// absent is the condition that there is no live object.
	absent int64 = 0
	// live selects whichever generation is current.
	live int64 = 0
)

func parseGeneration(text string) (int64, error) {
	generation, err := strconv.ParseInt(text, 10, 64)
	if err != nil || generation <= 0 {
		return 0, fault.New(fault.Other, "%q is not the number of an object's generation", text)
	}
	return generation, nil
}

// encryption is the server's own. Its zero value leaves it to the bucket.
type encryption struct {
	customerKey []byte
	kmsKey      string
}

func (e encryption) addTo(header http.Header) {
	if e.customerKey != nil {
		digest := sha256.Sum256(e.customerKey)
		header.Set("X-Goog-Encryption-Algorithm", "AES256")
		header.Set("X-Goog-Encryption-Key", base64.StdEncoding.EncodeToString(e.customerKey))
		header.Set("X-Goog-Encryption-Key-Sha256", base64.StdEncoding.EncodeToString(digest[:]))
	}
}

func checksum(data []byte) string {
	sum := crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))
	return base64.StdEncoding.EncodeToString(binary.BigEndian.AppendUint32(nil, sum))
}

func (b *backend) download(ctx context.Context, name string, generation int64, e encryption) (backends.Object, error) {
	return call(ctx, b, name, func(service *storage.Service) (backends.Object, error) {
		get := service.Objects.Get(b.bucket, name).Context(ctx)
		if generation != live {
			get.Generation(generation)
		}
		e.addTo(get.Header())
		reply, err := get.Download()
		if err != nil {
			return backends.Object{}, err
		}
		defer reply.Body.Close()
		return objectIn(ctx, reply)
	})
}

func objectIn(ctx context.Context, reply *http.Response) (backends.Object, error) {
	revision := reply.Header.Get("X-Goog-Generation")
	if revision == "" {
		return backends.Object{}, fault.New(fault.Other, "the server's reply is not a Cloud Storage object: it has no generation").
			WithHint(`Check "storage_custom_endpoint" and any proxy.`)
	}
	data, err := limits.ReadAll(ctx, reply.Body, reply.ContentLength)
	if err != nil {
		return backends.Object{}, err
	}
	// The checksum is of the stored bytes, which for a gzipped object are not these.
	hashes := strings.Join(reply.Header.Values("X-Goog-Hash"), ",")
	if strings.Contains(hashes, "crc32c=") && reply.Header.Get("X-Goog-Stored-Content-Encoding") != "gzip" &&
		!strings.Contains(hashes, "crc32c="+checksum(data)) {
		return backends.Object{}, fault.New(fault.Unavailable, "the download does not match its checksum")
	}
	modified, _ := http.ParseTime(reply.Header.Get("Last-Modified"))
	return backends.Object{Exists: true, Data: data, Revision: revision, Modified: modified}, nil
}

// downloadCopy reads an old generation or a backup, which may date from before the customer's key.
func (b *backend) downloadCopy(ctx context.Context, name string, generation int64) ([]byte, error) {
	object, err := b.download(ctx, name, generation, b.encryption)
	if refusedWith(err, "not encrypted") {
		object, err = b.download(ctx, name, generation, encryption{})
	}
	return object.Data, err
}

// downloadIfThere tells a missing object from a missing bucket, which has the same status.
func (b *backend) downloadIfThere(ctx context.Context, name string, e encryption) (backends.Object, error) {
	object, err := b.download(ctx, name, live, e)
	if !fault.Is(err, fault.NotFound) {
		return object, err
	}
	if b.bucketExists.Load() {
		return backends.Object{}, nil
	}
	_, err = call(ctx, b, "", func(service *storage.Service) (*storage.Objects, error) {
		return service.Objects.List(b.bucket).Prefix(name).MaxResults(1).Fields("kind").Context(ctx).Do()
	})
	// Only a bucket that exists can refuse a listing.
	if fault.Is(err, fault.PermissionDenied) {
		b.bucketExists.Store(true)
		err = nil
	}
	return backends.Object{}, err
}

// upload replaces the generation over, in one request, and returns the new one.
func (b *backend) upload(ctx context.Context, name string, data []byte, over int64, e encryption) (int64, error) {
	described := &storage.Object{Name: name, ContentType: "text/plain; charset=utf-8", Crc32c: checksum(data)}
	tries := 0
	stored, err := call(ctx, b, name, func(service *storage.Service) (*storage.Object, error) {
		tries++
		insert := service.Objects.Insert(b.bucket, described).IfGenerationMatch(over).Context(ctx).
			Media(bytes.NewReader(data), googleapi.ChunkSize(0))
		if e.kmsKey != "" {
			insert.KmsKeyName(e.kmsKey)
		}
		e.addTo(insert.Header())
		return insert.Do()
	})
	if err == nil {
		return stored.Generation, nil
	}
	if tries > 1 && fault.Is(err, fault.Conflict) {
		// The rival may be an earlier try whose reply was lost.
		found, readErr := b.downloadIfThere(ctx, name, e)
		if readErr != nil {
			return 0, readErr
		}
		if found.Exists && bytes.Equal(found.Data, data) {
			return parseGeneration(found.Revision)
		}
	}
	return 0, err
}

func anyway(*storage.ObjectsDeleteCall) {}

// remove succeeds if the object is already gone.
func (b *backend) remove(ctx context.Context, name string, narrow func(*storage.ObjectsDeleteCall)) error {
	_, err := call(ctx, b, name, func(service *storage.Service) (struct{}, error) {
		request := service.Objects.Delete(b.bucket, name).Context(ctx)
		narrow(request)
		return struct{}{}, request.Do()
	})
	if fault.Is(err, fault.NotFound) {
		return nil
	}
	return err
}

// list returns every page, retrying each by itself.
func (b *backend) list(ctx context.Context, prefix, fields string, narrow func(*storage.ObjectsListCall)) ([]*storage.Object, error) {
	var objects []*storage.Object
	for token := ""; ; {
		page, err := call(ctx, b, prefix, func(service *storage.Service) (*storage.Objects, error) {
			request := service.Objects.List(b.bucket).Prefix(prefix).PageToken(token).Context(ctx).
				Fields("nextPageToken", googleapi.Field("items("+fields+")"))
			narrow(request)
			return request.Do()
		})
		if err != nil {
			return nil, err
		}
		objects = append(objects, page.Items...)
		if token = page.NextPageToken; token == "" {
			return objects, nil
		}
	}
}

// names lists the live objects in order, without the markers that stand for folders.
func (b *backend) names(ctx context.Context, prefix string) ([]string, error) {
	objects, err := b.list(ctx, prefix, "name", func(*storage.ObjectsListCall) {})
	var names []string
	for _, object := range objects {
		if !strings.HasSuffix(object.Name, "/") {
			names = append(names, object.Name)
		}
	}
	slices.Sort(names)
	return names, err
}

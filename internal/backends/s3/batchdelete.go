package s3

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/tofuseal/tofuseal/internal/backends"
)

// batchSize is the most that S3 takes in one request.
const batchSize = 1000

// batchServers are known to heed the version IDs in a batch. A store that ignored them would delete the live state.
var batchServers = []string{"AmazonS3", "MinIO"}

// DeleteVersions implements backends.BatchDeleter.
func (s *stateClient) DeleteVersions(ctx context.Context, versions []backends.Version) (gone []string) {
	b := s.backend
	for batch := range slices.Chunk(versions, batchSize) {
		live, err := b.head(ctx, s.key, "")
		if err != nil || live == nil || !slices.Contains(batchServers, serverOf(live)) {
			return gone
		}
		var objects []types.ObjectIdentifier
		for _, version := range batch {
			if version.ID != "" && !isLive(version, live) {
				objects = append(objects, types.ObjectIdentifier{Key: &s.key, VersionId: &version.ID})
			}
		}
		c, _ := b.connect() // It has just answered.
		output, err := c.s3.DeleteObjects(ctx, &s3.DeleteObjectsInput{Bucket: &b.Bucket, Delete: &types.Delete{Objects: objects}})
		if err != nil {
			return gone
		}
		for _, deleted := range output.Deleted {
			gone = append(gone, aws.ToString(deleted.VersionId))
		}
	}
	return gone
}

func serverOf(head *s3.HeadObjectOutput) string {
	if response, ok := awsmiddleware.GetRawResponse(head.ResultMetadata).(*smithyhttp.Response); ok {
		return response.Header.Get("Server")
	}
	return ""
}

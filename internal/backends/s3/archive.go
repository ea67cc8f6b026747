package s3

import (
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"

	"github.com/tofuseal/tofuseal/internal/hclargs"
)

// isArchive leaves out Glacier Instant Retrieval, which reads like any other class.
func isArchive(class types.StorageClass) bool {
	return class == types.StorageClassGlacier || class == types.StorageClassDeepArchive
}

// mayBeArchived is all that a listing tells. Only the version's headers show its tier, or a restore.
func mayBeArchived(class types.StorageClass) bool {
	return isArchive(class) || class == types.StorageClassIntelligentTiering
}

// archiveOf says why a version cannot be read, or nothing. head is nil if it could not be had.
func archiveOf(class types.StorageClass, head *s3.HeadObjectOutput) string {
	var restore, tier string
	if head != nil {
		restore, tier = aws.ToString(head.Restore), string(head.ArchiveStatus)
	}
	if isArchive(class) {
		tier = string(class)
	}
	switch {
	case tier == "", strings.Contains(restore, `ongoing-request="false"`):
		return ""
	case restore != "":
		return "archived in " + tier + "; wait for its restore to end"
	}
	return "archived in " + tier + "; restore it with `aws s3api restore-object`, or delete it unread"
}

func (s *stateClient) restoreHint(id string) string {
	return fmt.Sprintf("It is archived. To make it readable, run: aws s3api restore-object --bucket %s --key %s --version-id=%s "+
		"--restore-request Days=7 (in Intelligent-Tiering: --restore-request '{}')", hclargs.ShellWord(s.backend.Bucket), hclargs.ShellWord(s.key), hclargs.ShellWord(id))
}

// replication describes the header x-amz-replication-status. A failure may
// concern one destination of several, so it rules out no copy.
func replication(status types.ReplicationStatus) string {
	switch status {
	case "":
		return ""
	case types.ReplicationStatusReplica:
		return "S3 replicates it from another bucket"
	}
	return fmt.Sprintf("S3 replicates it to another bucket (status %s)", status)
}

package s3

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/tofuseal/tofuseal/internal/login/awslogin"
)

// item is a DynamoDB item with one text attribute: a lock or a digest.
type item struct {
	backend       *backend
	id, attribute string
}

type attributes = map[string]types.AttributeValue

func text(value string) types.AttributeValue { return &types.AttributeValueMemberS{Value: value} }

func (i item) name() string { return i.id }

func (i item) key() attributes { return attributes{"LockID": text(i.id)} }

func (i item) valueIn(found attributes) string {
	if value, ok := found[i.attribute].(*types.AttributeValueMemberS); ok {
		return value.Value
	}
	return ""
}

func (i item) read(ctx context.Context) (value string, exists bool, _ error) {
	c, err := i.backend.connect()
	if err != nil {
		return "", false, err
	}
	output, err := c.dynamoDB.GetItem(ctx, &dynamodb.GetItemInput{TableName: &i.backend.Table, Key: i.key(), ConsistentRead: new(true)})
	if err != nil {
		return "", false, i.explain(err, "read")
	}
	return i.valueIn(output.Item), len(output.Item) > 0, nil
}

// create does nothing, and says so, if the item exists.
func (i item) create(ctx context.Context, value string) (created bool, _ error) {
	c, err := i.backend.connect()
	if err != nil {
		return false, err
	}
	_, err = c.dynamoDB.PutItem(ctx, &dynamodb.PutItemInput{
		TableName: &i.backend.Table, Item: attributes{"LockID": text(i.id), i.attribute: text(value)},
		ConditionExpression: new("attribute_not_exists(LockID)"),
	})
	return err == nil, i.explain(err, "write")
}

// remove deletes the item only if it has that value.
func (i item) remove(ctx context.Context, value string) error {
	_, err := i.delete(ctx, &dynamodb.DeleteItemInput{
		ConditionExpression: new(i.attribute + " = :value"), ExpressionAttributeValues: attributes{":value": text(value)},
	})
	if err != nil || value != "" {
		return err
	}
	// An item with no such attribute reads as empty too.
	if _, exists, err := i.read(ctx); err != nil || !exists {
		return err
	}
	_, err = i.delete(ctx, &dynamodb.DeleteItemInput{ConditionExpression: new("attribute_not_exists(" + i.attribute + ")")})
	return err
}

// take deletes the item and returns the value that it had.
func (i item) take(ctx context.Context) (string, error) {
	return i.delete(ctx, &dynamodb.DeleteItemInput{ReturnValues: types.ReturnValueAllOld})
}

func (i item) delete(ctx context.Context, input *dynamodb.DeleteItemInput) (string, error) {
	c, err := i.backend.connect()
	if err != nil {
		return "", err
	}
	input.TableName, input.Key = &i.backend.Table, i.key()
	output, err := c.dynamoDB.DeleteItem(ctx, input)
	if err != nil {
		return "", i.explain(err, "delete")
	}
	return i.valueIn(output.Attributes), nil
}

// explain is nil for a condition that does not hold.
func (i item) explain(err error, verb string) error {
	if err == nil || awslogin.Code(err) == "ConditionalCheckFailedException" {
		return nil
	}
	return awslogin.Explain(err, fmt.Sprintf("%s %q in the DynamoDB table %s", verb, i.id, i.backend.Table), "")
}

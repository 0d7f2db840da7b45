package memtable

import "slices"

// A description is a table as CreateTable takes it and DescribeTable returns it.
type description struct {
	TableName              string
	TableStatus            string
	KeySchema              []keyPart
	GlobalSecondaryIndexes []index
}

type index struct {
	IndexName   string
	IndexStatus string
	KeySchema   []keyPart
	Projection  struct{ ProjectionType string }
}

type keyPart struct{ AttributeName, KeyType string }

func (d description) isJobsTable() bool {
	return slices.ContainsFunc(d.GlobalSecondaryIndexes, func(i index) bool {
		return len(i.KeySchema) > 0 && Serves(i.IndexName, i.KeySchema[0].AttributeName)
	})
}

func (d description) requireIndex(name string) error {
	if !slices.ContainsFunc(d.GlobalSecondaryIndexes, func(i index) bool { return i.IndexName == name }) {
		return invalid("The table does not have the specified index: " + name)
	}
	return nil
}

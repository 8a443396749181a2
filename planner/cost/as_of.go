package cost

const (
	// binarySearchCost is the cost of searching the sorted build side for one row.
	binarySearchCost = 60
	// asOfSeekCost is the cost of encoding one row's bounds and searching a B-tree index for them.
	asOfSeekCost = 600
)

// EstimateAsOfSort returns the cost of an as-of join that sorts rightRows, and searches them for each of leftRows.
func EstimateAsOfSort(leftRows, rightRows float64) float64 {
	return rightRows*(materializeRowCost+buildRowCost+sortRowCost) + leftRows*binarySearchCost
}

// EstimateAsOfLookup returns the cost of an as-of join that reads entryCount entries of an index for each of leftRows.
func EstimateAsOfLookup(leftRows, entryCount float64) float64 {
	return leftRows * (asOfSeekCost + entryCount*indexEntryCost)
}

// Computes a compact tree layout: sibling subtrees are as close as their contours allow, without overlap.

// A child with at least this fraction of its parent's descendants is aligned with the parent, so a join chain is drawn vertically.
const spineFraction = 0.7;

// measureSubtree returns the subtree of node with its children's offsets, and its left and right contours by depth.
function measureSubtree(node, getChildren) {
  const children = getChildren(node).map((child) => measureSubtree(child, getChildren));
  const left = [];
  const right = [];
  for (const child of children) {
    child.offset = child.left.reduce((offset, position, depth) => Math.max(offset, (right[depth] ?? -Infinity) + 1 - position), 0);
    child.left.forEach((position, depth) => {
      left[depth] ??= position + child.offset;
      right[depth] = child.right[depth] + child.offset;
    });
  }
  const size = children.reduce((sum, child) => sum + child.size, 0);
  const spine = children.find((child) => child.size > 3 && child.size >= size * spineFraction);
  const centre = spine?.offset ?? (children.at(-1)?.offset ?? 0) / 2;
  for (const child of children) child.offset -= centre;
  const shiftContour = (positions) => [0, ...positions.map((position) => position - centre)];
  return { node, children, size: size + 1, left: shiftContour(left), right: shiftContour(right) };
}

// layOutTree returns the nodes in pre-order, each with its depth, its column and its parent's entry.
export function layOutTree(root, getChildren) {
  const tree = measureSubtree(root, getChildren);
  const entries = [];
  const visitSubtree = ({ node, children }, column, depth, parent) => {
    const entry = { node, column, depth, parent };
    entries.push(entry);
    for (const child of children) visitSubtree(child, column + child.offset, depth + 1, entry);
  };
  visitSubtree(tree, -Math.min(...tree.left), 0, null);
  return entries;
}

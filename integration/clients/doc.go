// Package clients tests Coppice with real drivers and tools. A test is skipped if its client is not installed;
// CONTRIBUTING.md describes how each is located.
package clients

// Package team has only tests. They simulate a team that shares a repository and its
// states, and check after every event that nobody is locked out and nothing is lost.
//
// A seed decides the repository and the events. To see one sequence in full:
//
//	go test ./internal/tests/team -run TestATeam -v -first 17 -sequences 1
package team

// Package taskcontrol is the client SDK for orch's Mandates, and the one definition of their wire format.
//
// A Mandate ("task" on the wire) is a grant that a person sets: members, tools, a cumulative write budget, a
// concurrency limit and an expiry. A host is a program that runs a model under one. This package cannot create,
// widen, pause or reset a Mandate, and it holds no admin credential.
//
// # Hosts
//
// Put the [Credentials] that `orch host add --json` prints in a [Store], and make a [Client]. Every call names a
// [Connection]: a key in the store, and the [Binding] that the host expects there. The client compares the two before
// each request and after the last, and never falls back to another connection.
//
//  1. [Client.VerifyTask] reads the Mandate through every member's connection, and gives its [TaskBinding].
//  2. [Client.StartTurn] starts a run under it. The binding goes in [TurnOptions], never in the model's input.
//  3. [Client.Invoke] calls a tool. Make the id with [NewInvocationID], and save it first.
//  4. [Client.Receipt] polls, and executes nothing. [Client.Resume] can execute, so call it only on explicit intent.
//  5. [Client.CompleteRun] ends the run.
//
// A failed call returns an [*Error], which says whether the request may have been dispatched and what to do next. The
// client repeats a request only once, after a 401, and follows no redirect. A timeout or a 404 never proves that a
// call did not run, so neither justifies a new invocation id.
//
// # Servers
//
// The wire types marshal correctly with encoding/json. Read a request body with [DecodeRequest], and answer a failure
// with an [ErrorBody] and the status from [Code.HTTPStatus].
package taskcontrol

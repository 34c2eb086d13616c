package main

import (
	"context"
	"errors"
	"fmt"

	"orch/taskcontrol"
)

const conversation = "chat-1"

// system is one of the host's connections, with its current turn.
type system struct {
	client *taskcontrol.Client
	conn   taskcontrol.Connection
	turn   taskcontrol.TurnContext
}

// call makes a new call. A real host saves the invocation before it is sent, to read the receipt after a crash.
func (s *system) call(ctx context.Context, tool string, arguments any) (taskcontrol.Invocation, taskcontrol.InvocationResult, error) {
	call := taskcontrol.Invocation{ID: taskcontrol.NewInvocationID(), RunID: s.turn.RunID, Tool: tool}
	result, err := s.client.Invoke(ctx, s.conn, call, s.turn.CapabilityRevision, arguments)
	if err == nil {
		fmt.Printf("  %s: %s %s\n", tool, result.State, result.Text)
	}
	return call, result, err
}

// refused shows a refusal that the story expects.
func refused(err error, code taskcontrol.Code) error {
	e, ok := errors.AsType[*taskcontrol.Error](err)
	if !ok || e.Code != code {
		return errors.Join(fmt.Errorf("expected %s", code), err)
	}
	fmt.Printf("  refused: %s (%s, %s, next action: %s)\n", e.Code, e.Category, e.Dispatch, e.NextAction)
	return nil
}

func story(ctx context.Context, person *operator) error {
	client, err := taskcontrol.New(person.credentials, taskcontrol.Options{})
	if err != nil {
		return err
	}
	shop, inventory := &system{client: client}, &system{client: client}
	var selected []taskcontrol.Selection
	for key, s := range map[string]*system{"shop": shop, "inventory": inventory} {
		credentials, _, err := person.credentials.Load(ctx, key)
		if err != nil {
			return err
		}
		s.conn = credentials.Connection(key, key)
		selected = append(selected, taskcontrol.Selection{Connection: s.conn, ConversationID: conversation})
	}

	fmt.Println("\nThe host verifies the Mandate through every connection. A subset will not do.")
	_, err = client.VerifyTask(ctx, person.mandate, selected[:1])
	if err := refused(err, taskcontrol.CodeTaskMemberMismatch); err != nil {
		return err
	}
	group, err := client.VerifyTask(ctx, person.mandate, selected)
	if err != nil {
		return err
	}
	fmt.Printf("  %d of %d members agree\n", len(group.Snapshots), group.Snapshots[0].MemberCount)
	for _, s := range []*system{shop, inventory} {
		input := taskcontrol.TurnInput{ClientConversationID: conversation, ClientTurnID: "turn-1", UserMessageID: "message-1", UserInput: "Add the pictures, then check the stock"}
		if s.turn, err = client.StartTurn(ctx, s.conn, input, taskcontrol.TurnOptions{TaskBinding: &group.Binding}); err != nil {
			return err
		}
	}

	fmt.Println("\nThree pictures in one call are one write.")
	all := products{[]string{"mug", "cap", "pen"}}
	if _, _, err := shop.call(ctx, "add_pictures", all); err != nil {
		return err
	}
	if err := changePrice(ctx, person, shop); err != nil {
		return err
	}

	fmt.Println("\nBoth writes are spent, in the inventory too. Reading goes on.")
	if _, _, err := inventory.call(ctx, "count", all); err != nil {
		return err
	}
	_, _, err = inventory.call(ctx, "reorder", products{[]string{"cap"}})
	if err := refused(err, taskcontrol.CodeTaskWriteBudgetExhausted); err != nil {
		return err
	}
	now, err := client.Task(ctx, inventory.conn, person.mandate, conversation)
	if err != nil {
		return err
	}
	fmt.Printf("  of %d writes: %d consumed, %d reserved\n", *now.Policy.MaxWriteCalls, now.Counters.WriteConsumed, now.Counters.WriteReserved)

	fmt.Println("\nOne revoked member blocks them all.")
	if err := person.run(ctx, nil, "host", "revoke", shop.conn.Binding.SessionID[:8]); err != nil {
		return err
	}
	_, _, err = inventory.call(ctx, "count", all)
	return refused(err, taskcontrol.CodeTaskScopeBlocked)
}

func changePrice(ctx context.Context, person *operator, shop *system) error {
	fmt.Println("\nA new price needs a person. Neither their approval nor a receipt sends it; a resume does.")
	call, result, err := shop.call(ctx, "set_price", price{"mug", 9})
	if err != nil {
		return err
	}
	if err := person.run(ctx, nil, "tool", "approve", fmt.Sprint("c", result.ApprovalID)); err != nil {
		return err
	}
	receipt, err := shop.client.Receipt(ctx, shop.conn, call)
	if err != nil {
		return err
	}
	fmt.Printf("  receipt: approval %s, %s\n", receipt.Approval.Status, receipt.DispatchState)
	if result, err = shop.client.Resume(ctx, shop.conn, call); err == nil { // the user has said to go on
		fmt.Printf("  resumed: %s %s\n", result.State, result.Text)
	}
	return err
}

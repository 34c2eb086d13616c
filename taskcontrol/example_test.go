package taskcontrol_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"orch/taskcontrol"
)

// A host makes one write under a Mandate, after `orch host add --json` has been saved as credentials/shop.json.
func Example() {
	ctx := context.Background()
	store := taskcontrol.FileStore{Dir: "credentials"}
	creds, found, err := store.Load(ctx, "shop")
	if err != nil || !found {
		log.Fatal("no credentials for the shop: ", err)
	}
	shop := creds.Connection("shop", "shop")
	client, err := taskcontrol.New(store, taskcontrol.Options{})
	if err != nil {
		log.Fatal(err)
	}

	const mandate = "6f1c2a9e-3b54-4d07-9a10-52c8e7b4d3f1" // from the operator, never from the model
	group, err := client.VerifyTask(ctx, mandate, []taskcontrol.Selection{{Connection: shop, ConversationID: "conv-7"}})
	if err != nil {
		log.Fatal(err)
	}
	turn, err := client.StartTurn(ctx, shop, taskcontrol.TurnInput{
		ClientConversationID: "conv-7", ClientTurnID: "t-1", UserMessageID: "m-1", UserInput: "Add the missing pictures",
	}, taskcontrol.TurnOptions{TaskBinding: &group.Binding})
	if err != nil {
		log.Fatal(err)
	}

	call := taskcontrol.Invocation{ID: taskcontrol.NewInvocationID(), RunID: turn.RunID, Tool: "add_picture"}
	// A real host saves call here, so that it can read the receipt after a crash.
	result, err := client.Invoke(ctx, shop, call, turn.CapabilityRevision, map[string]string{"sku": "A-1"})
	if e, ok := errors.AsType[*taskcontrol.Error](err); ok && e.Disposition == taskcontrol.AcceptedUnknown {
		receipt, err := client.Receipt(ctx, shop, call)
		fmt.Println(receipt.DispatchState, err)
		return
	}
	fmt.Println(result.State, err)
}

func ExampleDecodeRequest() {
	var request taskcontrol.SearchRequest
	err := taskcontrol.DecodeRequest([]byte(`{"limit":3,"Query":"stock"}`), &request)
	code := taskcontrol.RequestCode(err)
	fmt.Println(code.HTTPStatus(), code, err)
	// Output: 400 invalid_request the body has the unknown field "Query"
}

# The plan of the web demo. Each command stands in for an agent, and between them they need a person in every way.
objective: Build a small shop
attempts: 3
jobs: 6
checks:
  - for f in *.sh; do test ! -e "$f" || sh -n "$f" || exit; done
tasks:
  - key: catalogue
    title: List what is for sale
    acceptance_criteria:
      - {text: Lists three items, check: 'test "$(sh catalogue.sh | wc -l)" -eq 3'}
    command: |
      echo 'Writing catalogue.sh'; sleep 2
      printf '# What is for sale, and its price in cents.\necho "tea 300"\necho "jam 450"\necho "bun 120"\n' > catalogue.sh
      orch report --summary 'Added catalogue.sh' --met 1

  - key: total
    title: Add up an order
    acceptance_criteria:
      - {text: Adds its arguments, check: 'got=$(sh total.sh 300 120); echo "300 + 120 gave $got"; test "$got" = 420'}
    command: |
      if grep -q 'gave 300120' "$ORCH_PROMPT_FILE"; then
        echo 'The check says that it joins the numbers. Mending total.sh'; sleep 3
        echo 'echo $(($1 + $2))' > total.sh
        orch report --summary 'It joined the numbers; now it adds them' --met 1
      else
        echo 'Writing total.sh'; sleep 1
        echo 'echo "$1$2"' > total.sh
        orch report --summary 'All done, and it works!' --met 1
      fi

  - key: currency
    title: Print prices
    needs: [catalogue]
    timeout: 24h
    acceptance_criteria:
      - {text: Prints a price, check: sh price.sh 450 | grep -q 4.50}
    command: |
      echo 'The catalogue does not name a currency'
      until sign=$(orch ask 'The catalogue has prices in cents, but names no currency. Which should I print?' --options EUR,USD); do sleep 1; done
      echo "Writing price.sh for $sign"; sleep 2
      printf '%s\n' "$sign" > currency
      echo 'printf "%d.%02d %s\n" $(($1 / 100)) $(($1 % 100)) "$(cat currency)"' > price.sh
      orch report --summary "Prices are in $sign" --met 1

  - key: discount
    title: Take a tenth off large orders
    needs: [total]
    promote: manual
    acceptance_criteria:
      - {text: Takes a tenth off from 1000 cents, check: 'test "$(sh discount.sh 2000)" = 1800'}
      - Is easy to change
    command: |
      echo 'Writing discount.sh'; sleep 2
      cat > discount.sh <<'END'
      # Prints what an order costs, given its total in cents.
      threshold=1000
      if [ "$1" -ge "$threshold" ]; then
        echo $(($1 * 90 / 100))
      else
        echo "$1"
      fi
      END
      if grep -q 'A comment on' "$ORCH_PROMPT_FILE"; then
        echo 'Read your comment. A script cannot act on it, so it only notes it'
        echo '# A reviewer has commented on this.' >> discount.sh
      fi
      orch report --summary 'Orders from 1000 cents get a tenth off' --met 1 --met 2

  - key: name
    title: Name the shop
    promote: manual
    command: &retitle |
      echo 'Rewriting the heading of README.md'
      echo "# The shop, by $ORCH_TASK" > README.md; sleep 4

  - key: slogan
    title: Give the shop a slogan
    promote: manual
    command: *retitle

  - key: stock
    title: Import the stock list
    needs: [catalogue]
    timeout: 24h
    command: |
      orch escalate 'The stock list has 14 rows with no price. I am skipping them.'
      for row in $(seq 1 200); do echo "Importing rows, batch $row of 200"; sleep 3; done
      echo 'echo 586' > stock.sh

  - key: checkout
    title: Put the checkout together
    needs: [currency, discount]
    acceptance_criteria:
      - {text: Prints what is to be paid, check: sh checkout.sh 1500 500 | grep -q 18.00}
    command: |
      echo 'Joining the parts'; sleep 2
      echo 'sh price.sh "$(sh discount.sh "$(sh total.sh "$@")")"' > checkout.sh
      orch report --summary 'Added checkout.sh' --met 1

"""Notes about the demo shop, each with a question that needs it. All are model-labelled."""
# ruff: noqa: E501

from itertools import product

NEEDED = [
    ("orders.status is a code: 1 = pending, 2 = shipped, 3 = delivered, 4 = cancelled.", "How many were delivered?"),
    ("'Revenue' is the sum of orders.total, without cancelled orders.", "What was our revenue last month?"),
    ("A repeat customer has at least two orders.", "How many repeat customers do we have?"),
    ("AOV stands for the mean of orders.total.", "What is the AOV by region?"),
    ("The fiscal year starts on 1 February.", "How many orders in the last fiscal year?"),
    ("A product is 'low on stock' below 20 units over all warehouses.", "What is low on stock?"),
    ("Churned means no order for 180 days.", "How many customers have we lost to churn?"),
    ("DACH is Germany, Austria and Switzerland.", "Count our customers in DACH"),
    ("Test accounts have an example.org address, and never count as customers.", "How many real customer accounts are there?"),
    ("A shipment is late when it arrives more than five days after it left.", "Which carrier is late most often?"),
    ("Ratings of 1 and 2 count as negative reviews.", "Which products have the most bad reviews?"),
    ("Weights are stored in grams.", "What is the heaviest product, in kilograms?"),
    ("Amounts are in US dollars, before tax.", "What currency are the order amounts in?"),
    ("VIPs are people who have spent over 5,000.", "List our VIP customers"),
    ("Peak season runs from November to January.", "How do orders in peak season compare?"),
    ("Gross margin is unit price minus unit cost, times quantity.", "Which category has the best margin?"),
    ("Tickets with priority 1 (urgent), 2 (normal) or 3 (low).", "How many urgent tickets are open?"),
    ("Refunds are booked on the day the parcel is back in the warehouse.", "How much did we refund in March?"),
    ("The Lyon warehouse closed in 2024; its stock moved to Rotterdam.", "What is in stock in Lyon?"),
    ("Wholesale buyers are those whose segment is business.", "How much do wholesale clients spend?"),
    ("A basket is one order, and its size is the sum of items.quantity.", "What is the average basket size?"),
    ("Discount codes that start with STAFF are for employees.", "How many employee purchases were there?"),
    ("Discontinued products have active set to false.", "Which items do we no longer sell?"),
    ("The return rate is returned orders over delivered orders.", "What share of orders is returned?"),
    ("Payment method 1 card, 2 transfer, 3 voucher.", "How many people paid by voucher?"),
    ("A new customer is one whose first order is in the period.", "How many first-time buyers last month?"),
    ("Lead time is the days from placed_at to shipped_at.", "What is our average lead time?"),
    ("The app was launched in May 2023, so earlier orders are all web or store.", "How have app orders grown?"),
    ("Free delivery applies from a total of 75.", "How many orders qualified for free shipping?"),
    ("Resolution time leaves out tickets that are still open.", "How quickly does support resolve tickets?"),
    ("NPS is the share of five-star reviews less the share below four.", "What is our NPS?"),
    ("Own-brand products are those of the supplier Northfell.", "How well does our own brand sell?"),
    ("The Nordics are Sweden, Norway, Denmark and Finland.", "How many customers are in Scandinavia?"),
    ("Best sellers are ranked by units, never by money.", "What are our best-selling products?"),
    ("Only people with marketing_opt_in may be sent the newsletter.", "Who can we email about the sale?"),
    ("Dead stock has not sold for a year.", "How much dead stock do we hold?"),
    ("CLV is all that a customer has paid, less refunds.", "What is the average customer lifetime value?"),
    ("Black Friday week is the last full week of November.", "How much did we sell on Black Friday?"),
    ("A bundle is an order with three or more different products.", "How many bundles were ordered?"),
    ("Reviews without a verified purchase are left out of average ratings.", "What is the mean rating per product?"),
]  # fmt: skip

_SUBJECTS = (
    *("orders", "customers", "products", "shipments", "reviews", "tickets", "payments"),
    *("suppliers", "warehouses", "refunds", "discounts", "categories", "carriers", "regions"),
    *("returns", "prices", "deliveries", "accounts", "items", "campaigns"),
)
_FORMS = (
    "The {} report goes to the operations team every Monday.",
    "Before 2022, {} were kept in the old system and may lack details.",
    "Count {} by their id, as names can repeat.",
    "Questions about {} by month use the date of creation.",
    "Finance reviews the totals for {} at the end of each quarter.",
    "Archived {} stay in the database for seven years.",
    "The average for {} should be rounded to two decimals.",
    "Lists of top {} show ten rows unless more are asked for.",
    "New {} appear in the data within an hour.",
    "Imported {} from the marketplace have no source recorded.",
)
OTHERS = [form.format(subject) for subject, form in product(_SUBJECTS, _FORMS)]

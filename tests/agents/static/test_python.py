from tests.support.static import edit, select

SHOP = {
    "src/shop/__init__.py": "",
    "src/shop/tax.py": "RATE = 1\n",
    "src/shop/cart.py": "from . import tax\n",
    "src/shop/mail.py": "import json\n",
    "tests/test_checkout.py": "from shop.cart import total\n",
    "tests/test_send.py": "import shop.mail\n",
}


def test_the_chain_leads_from_the_change_to_the_test(repo):
    selection = select(repo, SHOP, edit(SHOP, "src/shop/tax.py"))
    test = "tests/test_checkout.py"
    assert selection.required == {test: ("src/shop/tax.py", "src/shop/cart.py", test)}
    assert (selection.skippable, selection.unbounded) == (["tests/test_send.py"], [])

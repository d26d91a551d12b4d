from tests.support.quick_repo import repo as repo

// Makes the page like a fresh copy of it. A node that stays is never replaced, so it keeps its focus
// and its selected text. No HTML is built here: all text is escaped once, on the server.

const REGIONS = ["pages", "main", "footer"];
const USERS_ATTRIBUTES = ["open", "style"]; // What is unfolded, and how far a picture is zoomed.

function patchPage(fresh) {
  const focused = document.activeElement;
  const section = focused.closest("section");
  document.title = fresh.title;
  for (const id of REGIONS) patch(document.getElementById(id), fresh.getElementById(id));
  if (!focused.isConnected) {
    // Its row has gone. The next Tab should go on from here, and not from the top.
    const near = section?.isConnected ? section : document.getElementById("main");
    near.focus({ preventScroll: true });
  }
  document.dispatchEvent(new Event("patched"));
}

const kindOf = (node) => `${node.nodeName}#${node.id ?? ""}`;
const hasFocus = (node) => node.contains(document.activeElement);

function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("form, .copy")) return; // What these hold is the user's doing.
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (USERS_ATTRIBUTES.includes(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
}

// Moving a node takes away its focus, its selection and its hold on the scroll position. So only
// a row whose data-group has changed moves; if it has the focus, the others move round it instead.
function patchChildren(old, fresh) {
  const spare = Map.groupBy(old.childNodes, kindOf);
  const wanted = [...fresh.childNodes].map((node) => {
    const kept = spare.get(kindOf(node))?.shift();
    if (!kept) return node;
    if (kept.dataset?.group !== node.dataset?.group && !hasFocus(kept)) kept.remove();
    patch(kept, node);
    return kept;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = old.firstChild;
  for (const node of wanted) {
    const isInPlace = node === next || (next instanceof Text && node === next.nextElementSibling);
    if (isInPlace || hasFocus(node)) next = node.nextSibling;
    else old.insertBefore(node, next);
  }
}

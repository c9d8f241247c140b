"""Asks a cell for one inspection, and prints where its defects are. Usage: BOARD [NAMESPACE]"""

import sys

import rclpy
from aoi_interfaces.action import InspectBoard
from rclpy.action import ActionClient


def main(board: str, namespace: str = "aoi") -> int:
    rclpy.init()
    node = rclpy.create_node("robot_example", namespace=namespace)
    cell = ActionClient(node, InspectBoard, "inspect_board")
    if not cell.wait_for_server(timeout_sec=20):
        print(f"no cell is running in /{namespace}; check ROS_DOMAIN_ID too", file=sys.stderr)
        return 2
    sent = cell.send_goal_async(InspectBoard.Goal(board=board))
    rclpy.spin_until_future_complete(node, sent, timeout_sec=20)
    ended = sent.result().get_result_async() if sent.done() else sent
    rclpy.spin_until_future_complete(node, ended, timeout_sec=600 if sent.done() else 0)
    if ended is sent or not ended.done():
        print("no answer, so the board is not good", file=sys.stderr)
        return 2
    reply = ended.result().result
    print(reply.result.verdict, reply.result.fault.reason)
    for defect, position in zip(reply.result.defects, reply.positions, strict=True):
        x_mm, y_mm = position.cell_mm
        print(f"{defect.defect_class} at X {x_mm:.3f} Y {y_mm:.3f}")
    return {"pass": 0, "fail": 1}.get(reply.result.verdict, 2)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
